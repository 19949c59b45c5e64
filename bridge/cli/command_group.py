"""The commands, as click finds, lists and runs them."""

import importlib

import click

from bridge.cli.arguments import Suggesting, project_option
from bridge.cli.render import output
from bridge.model.codes import ErrorCode
from bridge.model.errors import Exit, InvalidInput
from bridge.model.hints import PROGRAM, to_run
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


def run(args: list[str]) -> int:
    try:
        return int(cli.main(args, PROGRAM, standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as help_text:
        help_text.show()
        return Exit.INVALID
    except click.UsageError as usage:
        hint = to_run(*(usage.ctx.command_path.split()[1:] if usage.ctx else []), "--help")
        raise InvalidInput(ErrorCode.USAGE, usage.format_message(), hint) from None
    except click.Abort:
        raise KeyboardInterrupt from None
