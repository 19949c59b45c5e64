"""The top-level click group: it lists the commands, runs one, and reports any error."""

import importlib
import re
import sys
import textwrap
from collections import UserDict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

import click

from bridge.cli.arguments import project_option
from bridge.cli.context import CommandContext
from bridge.cli.render import output
from bridge.model.codes import ErrorCode
from bridge.model.errors import BridgeError, Exit, InvalidInput
from bridge.model.hints import PROGRAM, advise, to_run
from bridge.store.faults import file_fault
from bridge.version import __version__

_INTERRUPTED = 130
FIRST_SECTION = "Start here"
"""The commands that most people need. The help shows their examples too."""
SECTIONS = {
    FIRST_SECTION: ("ask", "status", "why", "merge", "run"),
    "Work in the background": ("spawn", "resume", "wait", "result"),
    "Steer a worker": ("tell", "approve", "deny", "set", "stop", "retry", "recycle", "close"),
    "Review the work": ("diff", "undo", "top", "logs", "history", "usage", "digest"),
    "Look after the project": ("init", "doctor", "gc", "agents", "batch"),
}


class LazyCommands(UserDict[str, Any]):
    """The commands by name. Each is imported on first use, since some need rich or pydantic."""

    def __init__(self) -> None:
        names = [name for section in SECTIONS.values() for name in section]
        super().__init__({name: f"bridge.cli.commands.{name}" for name in names})

    def __getitem__(self, name: str) -> click.Command:
        members = vars(importlib.import_module(self.data[name])).values()
        return next(one for one in members if isinstance(one, click.Command) and one.name == name)


class CommandGroup(click.Group):
    """A group with sections in its help, which reports each failure as an error and a hint."""

    def main(self, args: Sequence[str] | None = None, *_: Any, **extra: Any) -> NoReturn:
        words = list(sys.argv[1:] if args is None else args)
        context = extra.get("obj") or CommandContext()
        try:
            sys.exit(int(super().main(words, PROGRAM, standalone_mode=False, obj=context) or 0))
        except (click.Abort, KeyboardInterrupt):
            sys.exit(_INTERRUPTED)
        except click.exceptions.NoArgsIsHelpError as help_text:
            help_text.show()
            sys.exit(Exit.INVALID.value)
        except Exception as failure:
            error = _as_bridge_error(failure)
        as_json = "--json" in words[: words.index("--") if "--" in words else None]
        try:
            output.error(error, as_json, context.project)
        except OSError:  # standard output may be what failed, so try standard error
            with suppress(OSError):
                output.error(error, False, context.project)
        sys.exit(error.exit_code.value)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in ("list", "ls") and not ctx.resilient_parsing:
            output.note(f"`{args[0]}` is called `status` here")
            args = ["status", *args[1:]]
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            with formatter.section(title):
                for command in filter(None, (self.get_command(ctx, name) for name in names)):
                    formatter.write_dl([(f"{command.name:8}", command.get_short_help_str(66))])
                    if title == FIRST_SECTION:
                        examples = examples_of(command).replace(PROGRAM, f"$ {PROGRAM}")
                        formatter.write(textwrap.indent(examples, " " * 12) + "\n")


def examples_of(command: click.Command) -> str:
    """Return the command lines with which a command's help ends."""
    return textwrap.dedent(re.split(r"Examples?:\n", command.help or "")[-1]).strip()


@click.group(
    PROGRAM,
    cls=CommandGroup,
    commands=LazyCommands(),
    epilog="`phanes-bridge COMMAND --help` lists a command's options.",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name=PROGRAM, message="%(prog)s %(version)s")
@project_option
def cli() -> None:
    """Run headless Claude Code workers that you can leave alone.

    A worker has a name that you choose, such as critic. Each prompt with its answer is a turn, and
    critic#2 is that worker's second turn.
    """


def _as_bridge_error(failure: Exception) -> BridgeError:
    if isinstance(failure, BridgeError):
        return failure
    if isinstance(failure, click.UsageError):
        command = failure.ctx.command_path.split()[1:] if failure.ctx else []
        return InvalidInput(ErrorCode.USAGE, failure.format_message(), to_run(*command, "--help"))
    if isinstance(failure, OSError):
        return file_fault(failure)
    message = f"internal error: {type(failure).__name__}: {failure}"
    return BridgeError(ErrorCode.INTERNAL, message, advise("run {}, and report this", ["doctor"]))
