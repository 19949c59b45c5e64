import pytest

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
