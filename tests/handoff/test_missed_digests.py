"""A digest that could not be had is asked for again, and only then does the ledger's stand in."""

import shutil

import pytest

from bridge.rules.digest import without_remarks
from bridge.testing import Reply
from tests.support.scripted_model import HANG, Died
from tests.support.workspace import codes, until

LIMIT = Reply("You've hit your limit \u00b7 resets 2am (UTC)", status=429)
FAULTS = {"overloaded": Reply(status=529), "limit": LIMIT, "login": Reply(status=401)}


def asked_for_digests(model):
    return sum(request.prompt.startswith("This session is being") for request in model.requests)


@pytest.mark.parametrize("fault", [*FAULTS.values(), "", Died()], ids=[*FAULTS, "empty", "death"])
def test_a_failed_request_is_repeated_when_the_next_turn_comes(project, model, fault):
    model.queue("answer", fault, "twenty findings")
    first = project.ask("critic", "one")
    project.run("recycle", "critic")
    assert (project.status("critic")["state"], len(model.requests)) == ("idle", 2)

    assert codes(project.ask("critic", "two")) == []
    assert model.requests[2].session_id == first["session_id"]
    assert "<digest>\ntwenty findings\n</digest>" in model.requests[3].prompt
    assert project.json("digest", "critic")["source"] == "agent"


def test_after_two_failures_the_ledger_stands_in_and_the_turn_says_so(project, model):
    model.queue("the bug is in auth.py:12", Reply(status=529), Reply("Overloaded", status=529))
    project.ask("critic", "find the bug")
    project.run("recycle", "critic")
    turn = project.ask("critic", "two")

    assert codes(turn) == ["digest_from_ledger"]
    assert "Overloaded" in turn["warnings"][0]["message"]
    assert "auth.py:12" in model.requests[-1].prompt.partition("<digest>")[2]
    assert project.json("digest", "critic")["source"] == "ledger"
    assert (codes(project.ask("critic", "three")), asked_for_digests(model)) == ([], 2)


def test_an_outage_that_also_fails_the_turn_costs_no_digest(project, model):
    model.queue("answer", LIMIT, LIMIT, LIMIT, "twenty findings")
    project.ask("critic", "one")
    project.run("recycle", "critic")
    project.ask("critic", "two", code=5)
    project.run("retry", "critic")

    turn = project.wait("critic")[0]
    assert (turn["generation"], turn["recycled"], codes(turn)) == (2, "manual", [])
    assert "twenty findings" in model.requests[-1].prompt


def test_a_turn_that_waits_for_the_reset_asks_only_afterwards(project, model):
    project.write(".phanes/bridge.toml", 'on_limit = "wait"\n')
    model.queue("answer", LIMIT, LIMIT, LIMIT, "twenty findings")
    project.ask("critic", "one")
    project.run("recycle", "critic")
    project.run("resume", "critic", "two")
    assert asked_for_digests(model) == 2

    project.sql("UPDATE turns SET not_before = 0")
    assert codes(project.wait("critic")[0]) == []
    assert "twenty findings" in model.requests[-1].prompt


def test_a_stopped_request_is_repeated_however_often_it_is_stopped(project, model):
    model.queue("answer", HANG, HANG, "twenty findings")
    project.ask("critic", "one")
    project.run("recycle", "critic")
    project.run("stop", "critic")
    project.run("resume", "critic", "two")
    until(lambda: asked_for_digests(model) == 2)
    project.run("stop", "critic")
    project.run("retry", "critic", "--wait")
    assert "twenty findings" in model.requests[-1].prompt


def test_recycle_asks_again_at_once(project, model):
    model.queue("answer", Reply(status=529), "twenty findings")
    project.ask("critic", "one", "--max-resumes", "0")
    project.run("recycle", "critic")
    assert project.json("digest", "critic")["text"] == "twenty findings"


def test_a_copy_of_the_project_never_asks_the_originals_session(project, model):
    model.queue("answer", Reply(status=529))
    project.ask("critic", "one")
    project.run("recycle", "critic")
    copy = project.at(shutil.copytree(project.root, project.root.with_name("copy")))
    assert "digest_from_ledger" in codes(copy.ask("critic", "two"))
    assert asked_for_digests(model) == 1


@pytest.mark.parametrize("fault", [LIMIT, Reply(status=401)], ids=["limit", "login"])
def test_a_turn_that_was_never_answered_uses_no_resume(project, model, fault):
    model.queue("one", fault, fault, fault, "two", "twenty findings")
    project.ask("critic", "one", "--max-resumes", "1")
    for prompt in "abc":
        turn = project.ask("critic", prompt, code=None)
        assert (turn["state"], turn["resumes"], turn["retired"]) == ("failed", 0, None)
    project.run("retry", "critic")

    turn = project.wait("critic")[0]
    assert (turn["generation"], turn["resumes"], turn["retired"]) == (1, 1, "resumes")
    assert project.json("digest", "critic")["text"] == "twenty findings"


def test_the_hint_for_a_digest_that_close_ended_works(project, model):
    model.queue("answer", HANG)
    project.ask("critic", "one", "--max-resumes", "0")
    project.run("close", "critic")
    assert "`phanes-bridge result critic`" in project.refusal("digest", "critic", code=2)["hint"]
    assert project.run("result", "critic").stdout == "answer\n"


@pytest.mark.parametrize(
    ("replies", "digest"),
    [
        (["Open: a.py:1\nOpen: b.py:2\nVerdict: fix_required", "The digest is above."], 0),
        (["Let me look first.", "", "Open: a.py:1\nOpen: b.py:2\nVerdict: fix_required"], 2),
        (["Open: a.py:1", "Open: a.py:1"], 0),
    ],
)
def test_a_remark_around_a_blocked_tool_is_no_part_of_the_digest(replies, digest):
    assert without_remarks(replies) == replies[digest]


def test_a_digest_in_two_parts_keeps_both():
    assert without_remarks(["Done: a\nDone: b", "Left: c\nLeft: d"]).count("\n") == 3


def test_a_fork_of_a_handle_that_closed_before_its_digest_gets_the_ledgers(project, model):
    model.queue("the bug is in auth.py:12", HANG)
    project.ask("critic", "one", "--max-resumes", "0")
    project.run("close", "critic")
    turn = project.ask("fork", "two", "--from", "critic", "--once")
    assert codes(turn) == ["fork_of_retired", "digest_from_ledger"]
    assert "auth.py:12" in model.requests[-1].prompt.partition("<digest>")[2]


def test_a_forks_substitute_has_no_digest_of_what_its_source_did_later(project, model):
    model.queue("ok", "<before>", "ok", "ok", "ok", "<later>", *[Reply(status=529)] * 2)
    project.ask("lead", "one")
    project.run("recycle", "lead")
    project.ask("lead", "two")
    project.ask("fork", "its own task", "--from", "lead")
    project.ask("lead", "another task")
    project.run("recycle", "lead")
    project.run("recycle", "fork")
    project.ask("fork", "Go on.")
    assert "<before>" in model.requests[-1].prompt
    assert "<later>" not in model.requests[-1].prompt
