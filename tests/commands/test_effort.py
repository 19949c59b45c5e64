import pytest

from bridge.testing import Reply
from tests.support.batches import Orchestrator, step
from tests.support.scripted_model import MODEL

pytestmark = pytest.mark.commands_in_process


@pytest.mark.parametrize(
    ("options", "env", "effort"),
    [
        ([], {}, "medium"),
        (["--effort", "LOW"], {}, "low"),
        (["--effort", "elevated"], {"CLAUDE_EFFORT": "high"}, "xhigh"),
        ([], {"CLAUDE_EFFORT": "xhigh", "PHANES_BRIDGE_BASELINE": "high"}, "high"),
        (["--baseline", "low"], {"PHANES_BRIDGE_BASELINE": "high"}, "medium"),
        (["--agent", "auditor"], {}, "high"),
        (["--agent", "auditor", "--effort", "baseline"], {}, "medium"),
    ],
)
def test_the_effort_that_a_turn_is_launched_at(project, model, options, env, effort):
    project.agent("auditor", "effort_class: elevated", "effort: low")
    assert project.ask("critic", "review", *options, env=env)["effort"] == effort
    assert [request.effort for request in model.requests] == [effort]


def test_a_lower_effort_stays_warm_and_a_higher_one_recycles(project, model):
    project.ask("critic", "one", "--effort", "high")
    lower = project.ask("critic", "two", "--effort", "low")
    higher = project.ask("critic", "three", "--effort", "xhigh")
    project.ask("critic", "four")

    assert (lower["generation"], lower["effort"]) == (1, "high")
    assert [warning["code"] for warning in lower["warnings"]] == ["effort_kept"]
    assert (higher["generation"], higher["effort"]) == (2, "xhigh")
    assert [r.effort for r in model.requests] == ["high", "high", "high", "xhigh", "xhigh"]
    assert project.json("digest", "critic")["reason"] == "effort"


def test_a_handle_keeps_its_baseline(project):
    project.ask("critic", "one")
    later = project.ask("critic", "two", "--effort", "elevated", env={"CLAUDE_EFFORT": "xhigh"})
    assert later["effort"] == "high"


def test_a_model_that_lowers_the_effort_is_found_out(bridge, api):
    turn = bridge.ask("critic", "one", "--effort", "xhigh", "--model", "claude-sonnet-4-6")
    assert (api.requests[0].effort, turn["effort_observed"]) == ("high", "high")
    assert "effort_mismatch" in [warning["code"] for warning in turn["warnings"]]


def test_a_model_with_no_effort_dial_is_no_mismatch(bridge):
    turn = bridge.ask("scout", "one", "--effort", "high", "--model", "claude-haiku-4-5")
    assert turn["effort_observed"] is None
    assert "effort_mismatch" not in [warning["code"] for warning in turn["warnings"]]


def test_a_lower_effort_is_honoured_where_there_is_no_session_to_keep(project, model):
    project.ask("critic", "one")
    raised = project.run("ask", "critic", "two", "--effort", "elevated")
    assert raised.stderr.endswith("generation 2 (recycled: effort)\n")
    project.run("recycle", "critic")
    turns = [project.ask("critic", "three", "--effort", "baseline"), project.ask("critic", "four")]
    assert [(turn["effort"], turn["warnings"]) for turn in turns] == [("medium", [])] * 2
    assert model.requests[-1].effort == "medium"


def test_a_lower_effort_is_honoured_behind_a_turn_that_ends_its_session(project, model, gate):
    model.queue(Reply(hold=gate))
    project.run("spawn", "critic", "one", "--effort", "high")
    project.run("recycle", "critic")
    project.run("resume", "critic", "two", "--effort", "low")
    gate.set()
    assert [(t["effort"], t["warnings"]) for t in project.wait()] == [("high", []), ("low", [])]


def test_successors_and_forks_keep_the_model_until_it_is_set(project, model):
    def asked_for():
        argv = model.requests[-1].argv
        return argv[argv.index("--model") + 1] if "--model" in argv else None

    project.ask("critic", "one", "--max-resumes", "0")
    project.ask("fork", "two", "--from", "critic", "--once")
    assert asked_for() == MODEL
    project.run("set", "critic", "--model", "other")
    project.ask("critic", "three", "--once")
    assert asked_for() == "other"


def test_a_fallback_model_is_not_kept(project, model):
    project.ask("critic", "one", "--", "--fallback-model", "scripted")
    project.ask("critic", "two")
    assert "--model" not in model.requests[-1].argv


def test_set_lowers_the_effort_from_the_next_session_on_and_raises_it_at_once(project, model):
    project.ask("critic", "one", "--effort", "high")
    assert (
        "keeps high until it is recycled" in project.run("set", "critic", "--effort", "low").stderr
    )
    assert project.json("set", "critic", "--effort", "low")["changes"] == []
    assert project.ask("critic", "two")["effort"] == "high"
    project.run("recycle", "critic")
    assert project.ask("critic", "three")["effort"] == model.requests[-1].effort == "low"

    assert project.json("set", "critic", "--effort", "elevated")["loses_cache"]
    turn = project.ask("critic", "four")
    assert (turn["effort"], turn["recycled"]) == ("high", "effort")


def test_set_changes_the_effort_of_a_turn_that_is_retried(project, model):
    model.queue(Reply(status=401))
    project.ask("critic", "one", "--effort", "max", code=1)
    project.run("set", "critic", "--effort", "low")
    project.run("retry", "critic", "--wait")
    assert model.requests[-1].effort == "low"


def test_set_is_no_way_around_a_batchs_elevations(project):
    Orchestrator(project.root).open(step("a"))
    project.ask("producer", "go", "--role", "producer")
    assert project.refusal("set", "producer", "--effort", "max")["code"] == "elevation"
