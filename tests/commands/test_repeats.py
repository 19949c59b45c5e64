"""A repeat gets the earlier turn only if it asks for the same thing."""

import pytest

from bridge.testing import Reply

KEYED = ["--key", "k", "--with", "a", "--model", "sonnet", "--max-cost", "1"]


@pytest.fixture
def keyed(project):
    project.ask("a", "go")
    project.ask("other", "go")
    return project.ask("b", "review", *KEYED)


@pytest.mark.parametrize(
    ("call", "what"),
    [
        (["test", *KEYED], "prompt"),
        (["review", "--key", "k"], "--with"),
        (["review", *KEYED, "--with", "other"], "--with"),
        (["review", *KEYED[:4], "--model", "opus"], "--model"),
        (["review", *KEYED, "--effort", "max"], "--effort"),
    ],
)
def test_a_key_with_another_request_is_refused(project, keyed, call, what):
    refusal = project.refusal("ask", "b", *call)
    assert (refusal["code"], refusal["message"].split()[-1]) == ("repeat_differs", what)
    assert "`phanes-bridge wait b#1`" in refusal["hint"]
    assert project.wait("b#1")[0]["result"] == keyed["result"]


def test_a_repeat_is_compared_with_its_call_and_not_with_what_was_set_since(project, keyed):
    project.run("set", "b", "--model", "opus", "--max-cost", "2")
    assert project.ask("b", "review", *KEYED)["turn"] == 1
    assert project.ask("b", "review", *KEYED[:4])["turn"] == 1
    assert (
        "--model" in project.refusal("ask", "b", "review", *KEYED[:4], "--model", "opus")["message"]
    )


def test_an_ask_cannot_change_the_turn_that_it_would_join(project, model, gate):
    model.queue(Reply(hold=gate))
    project.run("spawn", "b", "review")
    assert project.refusal("ask", "b", "review", "--effort", "max")["code"] == "repeat_differs"
    gate.set()
    assert project.ask("b", "review", "--effort", "max", "--key", "k")["turn"] == 2


def test_a_key_gives_no_unchecked_answer_to_a_call_that_wants_the_check(project):
    project.ask("b", "build", "--key", "k", "--no-check")
    assert "--no-check" in project.refusal("ask", "b", "build", "--key", "k")["message"]
