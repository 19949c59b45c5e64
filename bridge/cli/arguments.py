"""The options and arguments that several commands share."""

import gc
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import click

from bridge.callers.caller import Caller, locate
from bridge.claude.shell_tool import default_wait
from bridge.rules import parsing
from bridge.rules.errors import BridgeError, did_you_mean
from bridge.rules.results import STRICT_HELP
from bridge.store.config import load_settings

F = TypeVar("F", bound=Callable[..., Any])


class Suggesting(click.Group):
    """A group that answers a mistyped command with the nearest one."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        known = self.list_commands(ctx)
        if args[0] not in known and not (ctx.resilient_parsing or args[0].startswith("-")):
            ctx.fail(f"no command {args[0]!r}{did_you_mean(args[0], known)}")
        return super().resolve_command(ctx, args)


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def caller() -> Caller:
    """Who runs this command. A bad setting is refused here, whichever command it is."""
    found = unchecked_caller()
    load_settings(found.project, found.env)
    return found


def unchecked_caller() -> Caller:
    """For the commands that must work in a broken project: `doctor`, `why` and `stop`."""
    gc.freeze()
    gc.enable()  # `main` has held it off for the imports
    return locate(named_project(), None, os.environ)


def handle_names(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    with suppress(BridgeError):
        from bridge.api.views import open_names

        project = locate(ctx.ensure_object(dict).get("project"), None, os.environ).project
        return [name for name in open_names(project) if name.startswith(incomplete.lower())]
    return []


def file_option(*names: str, **kwargs: Any) -> Callable[[F], F]:
    return click.option(*names, shell_complete=completes_as("file"), **kwargs)


def handle_argument(name: str = "handle", **kwargs: Any) -> Callable[[F], F]:
    return click.argument(name, shell_complete=handle_names, **kwargs)


def completes_as(kind: str) -> Callable[..., list[Any]]:
    """Leaves the word to the shell's own completion of a `file` or a `dir`."""

    def complete(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        return [CompletionItem(incomplete, type=kind)]

    return complete


def _remember_project(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
    if value:
        ctx.ensure_object(dict)["project"] = value


def _remember(ctx: click.Context, param: click.Parameter, value: object) -> None:
    if value:
        ctx.meta[str(param.name)] = value


def _wait_bound(ctx: click.Context, param: click.Parameter, value: str | None) -> float:
    if value is not None and not ctx.resilient_parsing:
        ctx.meta["wait_for"] = value
        return parsing.checked("--wait-for", value, parsing.seconds)
    return default_wait(os.environ)


def _byte_limit(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
    if value is not None and not ctx.resilient_parsing:
        ctx.meta["max_bytes"] = parsing.checked("--max-bytes", value, parsing.whole_number(0))


def remembered(name: str) -> Any:
    """The value of an option that only the printing needs, or None if it was not given."""
    return click.get_current_context().meta.get(name)


project_option = click.option(
    "--project",
    metavar="DIR",
    expose_value=False,
    callback=_remember_project,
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
    callback=_wait_bound,
    help="Stop waiting after T (90, 15m, forever). Default: forever, or a shell tool's limit.",
)
max_bytes_option = click.option(
    "--max-bytes",
    metavar="N",
    expose_value=False,
    callback=_byte_limit,
    help="Print only so much of an answer, and the path of the whole.",
)
strict_option = click.option(
    "--strict", is_flag=True, expose_value=False, callback=_remember, help=STRICT_HELP
)
wait_options = together(
    click.option("--wait", is_flag=True, help="Wait for the answer."),
    wait_for_option,
    max_bytes_option,
)


def named_project() -> str | None:
    """The `--project` of the command that is running."""
    project: str | None = click.get_current_context().ensure_object(dict).get("project")
    return project


def wants_wait(wait: bool) -> bool:
    """`--wait-for` or `--max-bytes` alone means `--wait` too."""
    return wait or remembered("wait_for") is not None or remembered("max_bytes") is not None


since_option = click.option("--since", metavar="T", help="From T ago (12h, 7d), or from a date.")
all_projects_option = click.option(
    "--all-projects", is_flag=True, help="Every project where you have run a turn."
)
