"""Finding the command, and turning every failure into two lines and an exit code."""

import importlib
from contextlib import suppress

import click

from bridge.cli import output
from bridge.cli.arguments import Suggesting, project_option
from bridge.rules.errors import BridgeError, Exit, InvalidInput
from bridge.rules.hints import PROGRAM, advise, to_run
from bridge.system.support import require_supported
from bridge.version import __version__

SECTIONS = {
    "Turns": ("ask", "spawn", "resume", "wait", "result", "retry"),
    "Steering": ("approve", "deny", "tell", "set"),
    "Changes": ("diff", "undo", "merge"),
    "Watching": ("status", "top", "history", "logs", "usage"),
    "Diagnosis": ("why", "doctor"),
    "Handles": ("stop", "close", "recycle", "digest"),
    "Project": ("init", "agents", "batch", "gc"),
}
_INTERRUPTED = 130


class Commands(Suggesting):
    """Imports a command's module only when it is wanted: every call pays for its imports."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"bridge.cli.commands.{cmd_name}")
        commands = (one for one in vars(module).values() if isinstance(one, click.Command))
        return next(command for command in commands if command.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in ("list", "ls") and not ctx.resilient_parsing:
            output.note(f"`{args[0]}` is called `status` here")
            args = ["status", *args[1:]]
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:8}", c.get_short_help_str(66)) for c in commands])


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name=PROGRAM, message="%(prog)s %(version)s")
@project_option
def cli() -> None:
    """Run, steer, watch and review headless Claude Code workers.

    \b
    Example:
      phanes-bridge ask critic "Review src/auth.py" --effort high
    """


def run_command(args: list[str]) -> int:
    as_json = "--json" in args[: args.index("--") if "--" in args else None]
    given: dict[str, str] = {}  # gets the `--project`, once that is parsed
    try:
        require_supported()
        return int(cli.main(args, PROGRAM, standalone_mode=False, obj=given) or 0)
    except click.exceptions.NoArgsIsHelpError as help_text:
        help_text.show()
        return Exit.INVALID
    except click.UsageError as usage:
        hint = to_run(*(usage.ctx.command_path.split()[1:] if usage.ctx else []), "--help")
        error: BridgeError = InvalidInput("usage", usage.format_message(), hint)
    except click.Abort:
        return _INTERRUPTED
    except BridgeError as failure:
        error = failure
    except BrokenPipeError:
        raise
    except OSError as fault:
        from bridge.store.faults import file_fault

        error = file_fault(fault)
    except Exception as bug:
        message = f"internal error: {type(bug).__name__}: {bug}"
        error = BridgeError("internal", message, advise("run {}, and report this", ["doctor"]))
    try:
        output.error(error, as_json, given.get("project"))
    except OSError:  # the output itself is what failed
        with suppress(OSError):
            output.error(error, False, given.get("project"))
    return error.exit_code
