"""The arguments of the commands that take a prompt, or a handle's options."""

from collections.abc import Callable

import click

from bridge.cli.arguments import F, completes_as, file_option, handle_argument, together
from bridge.model.options import (
    OPTIONS,
    LaunchOptions,
    Option,
    SetOptions,
    TurnOptions,
    flag_of,
    options_of,
)
from bridge.model.settings import Settings


def declared_options(kind: type) -> Callable[[F], F]:
    """Return a decorator that adds a flag for each option that this `TypedDict` declares."""
    return together(
        *(_flag(name, option) for name, option in options_of(kind).items() if option.help)
    )


def _flag(name: str, option: Option) -> Callable[[F], F]:
    flag = flag_of(name)
    if option.metavar is None:
        both = f"{flag}/--no-{flag[2:]}" if name in Settings._fields else flag
        return click.option(both, name, is_flag=True, default=None, help=option.help)
    return click.option(
        flag,
        name,
        metavar=option.metavar,
        help=option.help,
        multiple=option.repeatable,
        shell_complete=completes_as(option.path) if option.path else None,
    )


prompt_arguments = together(
    handle_argument(),
    click.argument("prompt", required=False),
    file_option(
        "-f",
        "--file",
        "files",
        metavar="FILE",
        multiple=True,
        help="Add FILE to the prompt; - is stdin. Repeatable.",
    ),
)
turn_options = together(prompt_arguments, declared_options(TurnOptions))
launch_options = together(prompt_arguments, declared_options(LaunchOptions))


class WithPrompt(click.Command):
    """A command whose prompt may start with a dash, as a Markdown list does."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        prose = [word for word in args if word[:1] == "-" and word.partition("=")[0].split()[1:]]
        if prose and "--" not in args:
            args = [*(word for word in args if word not in prose), "--", *prose]
        return super().parse_args(ctx, args)


class WithClaudeFlags(WithPrompt):
    """A command that gets the words after `--` as `flags`, without click parsing them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:at])
        ctx.params["flags"] = args[at + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- CLAUDE_FLAGS...]"]


class WithLaunchOptions(WithClaudeFlags):
    """A command that can start a worker. Its help groups its many options by how long they last."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for_turn = options_of(TurnOptions).keys() | {"files"}
        for_worker = OPTIONS.keys() - (for_turn - options_of(SetOptions).keys())
        options = [one for one in self.get_params(ctx) if isinstance(one, click.Option)]
        rows = {one.name: row for one in options if (row := one.get_help_record(ctx))}
        for title, names in (
            ("Options that the worker keeps", for_worker),
            ("Options for this turn", for_turn),
            ("Other options", set(rows)),
        ):
            with formatter.section(title):
                formatter.write_dl([rows.pop(name) for name in list(rows) if name in names], 24)
