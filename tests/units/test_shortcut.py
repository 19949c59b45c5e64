"""A call that skips click is read just as click would read it."""

import inspect
from unittest import mock

import click
from hypothesis import event, given, settings
from hypothesis import strategies as st

from bridge.cli import call, program, shortcut
from bridge.cli.submit import given_options, submit_turn
from bridge.model.errors import BridgeError

VERBS = ["ask", "spawn", "resume"]
SPAWN = program.cli.get_command(click.Context(program.cli), "spawn")
OPTIONS = [one for one in SPAWN.params if isinstance(one, click.Option)]
ODD = ["--", "-", "", "- a list", "-x", "--wai", "--key=k", "-fx", "--no-approvals", "--help"]

values = st.sampled_from(["5", "7", "0", "two words", "-"])


def written(option):
    flag = st.sampled_from(option.opts)
    return st.tuples(flag) if option.is_flag else st.tuples(flag, values)


@st.composite
def calls(draw):
    parts = draw(st.lists(st.sampled_from(OPTIONS).flatmap(written), max_size=4))
    parts.append(draw(st.lists(values, min_size=1, max_size=2)))
    parts.append(draw(st.just([]) | st.lists(st.sampled_from(ODD), max_size=2)))
    words = [word for part in draw(st.permutations(parts)) for word in part]
    return [draw(st.sampled_from(VERBS)), *words]


def reading(run, module, args):
    """What reaches `submit_turn` and the printing. None if `run` leaves the call alone."""
    call.given.__init__()
    with mock.patch(f"{module}.submit_turn", return_value=0) as submit:
        try:
            if run(args) is None:
                return None
        except BridgeError as error:
            return error.code
    bound = inspect.signature(submit_turn).bind(*submit.call_args.args, **submit.call_args.kwargs)
    bound.apply_defaults()
    options = given_options(bound.arguments.pop("options"))
    return bound.arguments, options, dict(vars(call.given))


@settings(max_examples=400)
@given(calls())
def test_the_shortcut_reads_a_call_as_click_does_or_leaves_it(args):
    quick = reading(shortcut.run, "bridge.cli.shortcut", args)
    event("left to click" if quick is None else "read")
    if quick is not None:
        assert quick == reading(program.run, f"bridge.cli.commands.{args[0]}", args)


def test_the_shortcut_takes_every_option():
    for option in OPTIONS:
        args = ["spawn", "critic", option.opts[0], *([] if option.is_flag else ["5"])]
        quick = reading(shortcut.run, "bridge.cli.shortcut", args)
        assert quick == reading(program.run, "bridge.cli.commands.spawn", args)
