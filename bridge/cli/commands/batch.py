import click

from bridge.cli.arguments import WithSingleOptions, common_options, file_option
from bridge.cli.context import caller
from bridge.cli.prompt_input import refuse_unread_input
from bridge.cli.render import batch_text, output
from bridge.model.codes import ErrorCode
from bridge.phanes import referee

_SIZE = click.IntRange(1, 10**6)
_steps_option = click.option(
    "--steps", metavar="IDS", help="The turn's steps, comma-separated. Default: those that are due."
)


@click.group()
def batch() -> None:
    """For Phanes: referee a batch of a plan's steps.

    Turns run by the bridge join the batch with --role on ask, spawn or resume.

    \b
    Example:
      phanes-bridge batch open -f plan.json --size 3
    """


@batch.command("open", cls=WithSingleOptions)
@file_option("-f", "--file", "plan", metavar="PLAN", required=True, help="The pending steps.")
@click.option("--size", type=_SIZE, metavar="N", default=1, help="The opening estimate, 1 to 3.")
@click.option("--baseline", metavar="E", help="The effort that the batch's workers start from.")
@click.option("--strict", is_flag=True, help="Count no turn whose outcome is stated nowhere.")
@click.option("--continue", "continuing", is_flag=True, help="Leave out the completed steps.")
@common_options
def open_batch(
    plan: str, size: int, baseline: str | None, strict: bool, continuing: bool, as_json: bool
) -> None:
    """Open a batch on the first steps of a plan.

    \b
    Example:
      phanes-bridge batch open -f plan.json --size 3 --strict --continue
    """
    view = referee.open_batch(caller(), plan, size, baseline, strict, continuing)
    _print(view, as_json, whole=True)


@batch.command("next")
@common_options
def next_turns(as_json: bool) -> None:
    """Show the turns that are due now.

    \b
    Example:
      phanes-bridge batch next
    """
    _print(referee.status(caller()), as_json)


@batch.command()
@common_options
def status(as_json: bool) -> None:
    """Show all that is known of the open batch, or the last one.

    \b
    Example:
      phanes-bridge batch status
    """
    _print(referee.status(caller()), as_json, whole=True)


@batch.command()
@click.argument("size", type=_SIZE, metavar="N")
@click.option("--by", metavar="AGENT", required=True, help="Who recommends it.")
@click.option("--reason", metavar="TEXT", required=True, help="Their reason.")
@click.option("--context-heavy", is_flag=True, help="The orchestrator's context is heavy.")
@common_options
def resize(size: int, by: str, reason: str, context_heavy: bool, as_json: bool) -> None:
    """Take the planner's recommendation, unless a clamp fires.

    \b
    Example:
      phanes-bridge batch resize 3 --by planner --reason "all small"
    """
    _print(referee.resize(caller(), size, by, reason, context_heavy), as_json)


@batch.command()
@click.argument("step")
@click.argument("letter", metavar="a|b|c|d")
@click.option("--elevate", metavar="AGENT", help="Run this handle, agent or role one rung up.")
@click.option("--decline", metavar="REASON", help="Elevate nobody.")
@common_options
def trigger(
    step: str, letter: str, elevate: str | None, decline: str | None, as_json: bool
) -> None:
    """Raise an elevation trigger, or dispose of one.

    \b
    Example:
      phanes-bridge batch trigger 2.2 a --elevate critic
    """
    if (elevate is None) == (decline is None):
        raise click.UsageError("give one of --elevate and --decline", click.get_current_context())
    _print(referee.trigger(caller(), step, letter, elevate, decline), as_json)


@batch.command(cls=WithSingleOptions)
@click.argument("role")
@_steps_option
@click.option("--agent", metavar="A", help="Who ran it; its resumes are counted.")
@file_option("-f", "--file", metavar="REPORT", help="Its report.")
@click.option("--outcome", metavar="pass|fail", help="How it went, if its report doesn't state it.")
@click.option("--failed-step", metavar="ID", help="The step that failed.")
@common_options
def record(role: str, as_json: bool, **options: str | None) -> None:
    """Record a turn that ran in the orchestrator's own session.

    \b
    Example:
      phanes-bridge batch record critic --steps 2.1,2.2 --agent critic -f review.md
    """
    refuse_unread_input(ErrorCode.BAD_REPORT, "give a report with `-f /dev/stdin`")
    _print(referee.record_turn(caller(), role, **options), as_json)


@batch.command()
@click.argument("role")
@_steps_option
@common_options
def brief(role: str, steps: str | None, as_json: bool) -> None:
    """Print what the bridge would add to that role's prompt.

    \b
    Example:
      phanes-bridge batch brief critic
    """
    found = referee.brief(caller(), role, steps)
    if as_json:
        output.json(found)
    else:
        output.content(found["brief"])


@batch.command("self-fix", cls=WithSingleOptions)
@click.argument("role")
@click.option("--step", metavar="ID", required=True, help="The step that was fixed.")
@file_option("--diff", metavar="FILE", required=True, help="The fix, as a unified diff.")
@click.option("--check", metavar="COMMAND", required=True, help="A shell command that must pass.")
@common_options
def self_fix(role: str, step: str, diff: str, check: str, as_json: bool) -> None:
    """Attach a reviewer's own small fix, if its check passes.

    \b
    Example:
      phanes-bridge batch self-fix critic --step 2.1 --diff fix.diff --check "ruff check ."
    """
    _print(referee.self_fix(caller(), role, step, diff, check), as_json)


@batch.command()
@click.option("--early", is_flag=True, help="Close although chains are unfinished.")
@click.option("--summary", metavar="ID", help="The session summary that was written.")
@common_options
def close(early: bool, summary: str | None, as_json: bool) -> None:
    """Close the batch and its handles, and print its record.

    \b
    Example:
      phanes-bridge batch close --summary SS00042
    """
    _print(referee.close_batch(caller(), early, summary), as_json)


def _print(view: referee.View, as_json: bool, whole: bool = False) -> None:
    if as_json:
        output.json(view)
        return
    if "records" in view:
        output.line("\n".join(view["records"]))
        output.json(view["receipt"])
    else:
        output.line(batch_text.summary(view))
    if whole and "records" not in view:
        output.line("\n".join(batch_text.detail_lines(view)))
        if view["lookahead"] and not view["chain_turns"]:
            output.line(view["lookahead"])
    output.line("\n".join(batch_text.closing_lines(view)))
