"""The options and arguments that several commands share."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import click

from bridge.api.monitor.handle_names import open_names
from bridge.claude.shell_tool_timeout import default_wait
from bridge.cli.context import CommandContext, current
from bridge.model import parsing
from bridge.model.errors import BridgeError
from bridge.model.results import STRICT_HELP

F = TypeVar("F", bound=Callable[..., Any])


class WithSingleOptions(click.Command):
    """A command that refuses an option given twice, where click would silently drop a value."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, order = self.make_parser(ctx).parse_args(list(args))
        for option in order:
            has_value = (
                isinstance(option, click.Option) and not option.is_flag and option.expose_value
            )
            if has_value and order.count(option) > 1 and not ctx.resilient_parsing:
                ctx.fail(f"{option.opts[-1]} is given twice")
        return super().parse_args(ctx, args)


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def handle_names(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    with suppress(BridgeError):
        project = ctx.ensure_object(CommandContext).locate().project
        return [name for name in open_names(project) if name.startswith(incomplete.lower())]
    return []


def file_option(*names: str, **kwargs: Any) -> Callable[[F], F]:
    return click.option(*names, shell_complete=completes_as("file"), **kwargs)


def handle_argument(name: str = "handle", **kwargs: Any) -> Callable[[F], F]:
    return click.argument(name, shell_complete=handle_names, **kwargs)


def completes_as(kind: str) -> Callable[..., list[Any]]:
    """Return a completer that lets the shell complete a `file` or a `dir`."""
    return click.Path(file_okay=kind == "file").shell_complete


def _keep_project(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
    current().project = value or current().project


def _keep_wait_for(ctx: click.Context, param: click.Parameter, value: str | None) -> float:
    """Return the longest time to wait, in seconds."""
    current().wait_for = value
    if value is None:
        return default_wait(current().env)
    return parsing.checked("--wait-for", value, parsing.seconds)


def _keep_max_bytes(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
    if value is not None:
        current().max_bytes = parsing.checked("--max-bytes", value, parsing.whole_number(0))


def _keep_strict(ctx: click.Context, param: click.Parameter, value: bool) -> None:
    current().strict = value


project_option = click.option(
    "--project",
    metavar="DIR",
    expose_value=False,
    callback=_keep_project,
    is_eager=True,
    shell_complete=completes_as("dir"),
    help="The project's root.",
)
common_options = together(
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object."), project_option
)
wait_for_option = click.option(
    "--wait-for",
    metavar="T",
    callback=_keep_wait_for,
    help="Stop waiting after T, such as 90s, 15m or forever.",
)
max_bytes_option = click.option(
    "--max-bytes",
    metavar="N",
    expose_value=False,
    callback=_keep_max_bytes,
    help="Print at most N bytes of an answer, and the path of the full text.",
)
strict_option = click.option(
    "--strict",
    is_flag=True,
    expose_value=False,
    callback=_keep_strict,
    help=STRICT_HELP,
)
wait_options = together(
    click.option("--wait", is_flag=True, help="Wait for the answer."),
    wait_for_option,
    max_bytes_option,
)


since_option = click.option("--since", metavar="T", help="From T ago (12h, 7d), or from a date.")
all_projects_option = click.option(
    "--all-projects", is_flag=True, help="Every project where you have run a turn."
)
