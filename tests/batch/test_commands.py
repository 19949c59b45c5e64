"""The batch commands, with turns that the bridge runs."""

import re

import pytest

from bridge.testing import Reply
from tests.support.batches import Orchestrator, as_report, diff_of, step, verdicts
from tests.support.scripted_model import Shell
from tests.support.workspace import until


@pytest.fixture
def batch(project):
    return Orchestrator(project.root)


def part(role, steps, handle=None):
    return [handle or role, f"Be the {role} of {steps}.", "--role", role, "--steps", steps]


def test_a_grouped_batch_with_one_step_reworked_by_the_resumed_workers(project, batch, model):
    project.write("plan.json", {"steps": [step("a"), step("b"), step("c")]})
    opened = project.json("batch", "open", "-f", "plan.json", "--size", 3, "--baseline", "high")
    assert (opened["mode"], opened["chain_turns"]) == ("grouped", 0)
    model.queue("made", as_report(verdicts("abc", "b")), "remade", as_report(verdicts("b")))
    applied = Shell("touch a.py b.py c.py", as_report({"failed_step": "none"}))
    model.queue(applied, as_report(verdicts("abc")))

    taken = []
    while due := batch.due():
        taken.append(due[0])
        said = project.run("ask", *part(*taken[-1])).stderr
        assert said.splitlines()[-1].startswith("due: ")
    assert [f"{role} {steps}" for role, steps in taken] == [
        "producer a,b,c", "critic a,b,c", "producer b", "critic b",
        "executor a,b,c", "verifier a,b,c",
    ]  # fmt: skip
    sessions = [request.session_id for request in model.requests]
    assert (sessions[:2], len(set(sessions))) == (sessions[2:4], 4)
    assert {request.effort for request in model.requests} == {"high"}
    assert opened["lookahead"] in model.requests[0].prompt
    assert '{"verdicts": {"b": {"spec_compliance": V, "quality": V}}}' in model.requests[3].prompt

    closed = project.json("batch", "close")
    assert closed["records"] == [
        "Batch sizing: estimated 3, executed 3 (unchanged), on no recommendation.",
        "Batch mode: grouped, steps a, b, c, chain turns 6.",
        "Persistence: critic 1 spawn + 1 resumes (0 recycles); security 0 passes; producers 1 "
        "spawns + 1 resumes (1 reflect); self-fixes 0 (diffs in reports/bridge/batch-1).",
        "Effort: baseline high (declared), triggers 0 fired, elevations 0 of 2, "
        "resolved producer=high, critic=high, executor=high, verifier=high",
    ]
    assert len(closed["receipt"]["report_paths"]) == len(model.requests) == 6
    assert project.json("status") == {"handles": []}
    assert project.json("batch", "next")["records"] == closed["records"]


def test_what_the_rules_forbid_exits_4_and_launches_nothing(project, batch, model):
    assert project.refusal("ask", *part("critic", "a"))["code"] == "no_batch"
    batch.open(step("a", "T1", security=True))
    assert project.refusal("ask", *part("security", "a"))["code"] == "security_gate"
    assert project.refusal("spawn", *part("executor", "a"))["code"] == "unreviewed_step"
    assert project.refusal("ask", *part("critic", "a"), "--effort", "high")["code"] == "elevation"
    batch.record("critic", "a")
    project.write("report.md", as_report(verdicts("a")))
    project.run("batch", "record", "security", "--steps", "a", "-f", "report.md")
    assert project.refusal("ask", *part("security", "a"))["code"] == "security_gate"
    resize = ["batch", "resize", "4", "--by", "planner", "--reason", "more"]
    assert "clamped" in project.run(*resize).stdout
    assert project.refusal(*resize)["code"] == "renegotiation"
    assert project.refusal("batch", "close", "--early")["code"] == "trigger_undisposed"
    assert (model.requests, project.json("status", "--all")) == ([], {"handles": []})


def test_a_turn_in_flight_clamps_a_resize_and_keeps_the_batch_open(project, batch, model, gate):
    model.queue(Reply(hold=gate))
    batch.open(step("a"), step("b"))
    project.run("spawn", *part("producer", "a,b"))
    until(lambda: model.requests)
    assert project.refusal("spawn", *part("producer", "a,b", "twin"))["code"] == "turn_in_flight"
    assert project.refusal("batch", "close", "--early")["code"] == "turn_in_flight"
    batch.resize(1, "producer", "large", False)
    assert "in flight: producer a,b" in project.run("batch", "status").stdout

    gate.set()
    assert project.ask(*part("producer", "a,b"))["batch"]["due"][0]["role"] == "critic"
    assert "(clamped: bridge turn in flight)" in batch.close(early=True)["records"][0]
    assert len(model.requests) == 1


def test_a_failed_turn_is_due_again_and_a_retry_is_refereed_too(project, batch, model):
    batch.open(step("a", "T1"))
    model.queue(Reply(status=401), Reply(status=401))
    assert project.ask(*part("critic", "a"), code=1)["batch"]["chain_turns"] == 0
    project.run("retry", "critic", "--wait", code=1)
    batch.record("critic", "a")
    assert project.refusal("retry", "critic")["code"] == "chain"


def test_an_elevation_is_for_its_step_and_a_warm_handle_spends_none(project, batch, model):
    model.script = lambda request: as_report(verdicts("abc"))
    batch.open(*(step(id, "T1", files=["x"]) for id in "abc"))
    project.run("batch", "trigger", "a", "b", "--elevate", "critic")
    assert project.ask(*part("critic", "a"))["effort"] == "high"
    batch.record("executor", "a")
    assert batch.trigger("b", "b", "critic", None)["elevations"] == 1
    assert project.ask(*part("critic", "b"))["effort"] == "high"
    batch.record("executor", "b")
    project.run("recycle", "critic")
    assert project.ask(*part("critic", "c"))["effort"] == model.requests[-1].effort == "medium"


def test_a_free_elevation_is_paid_for_if_the_handle_goes_cold(project, batch, model):
    model.script = lambda request: as_report(verdicts("ab"))
    batch.open(*(step(id, "T1", files=["x"]) for id in "ab"))
    batch.trigger("a", "b", "critic", None)
    project.ask(*part("critic", "a"))
    batch.record("executor", "a")
    batch.trigger("b", "b", "critic", None)
    project.run("recycle", "critic")
    assert project.ask(*part("critic", "b"))["effort"] == "high"
    effort = batch.close(early=True)["records"][3]
    assert "a/b elevated critic; b/b elevated critic, elevations 2 of 2" in effort


@pytest.mark.commands_in_process
def test_an_executor_that_was_denied_its_tools_is_due_again(bridge, api):
    batch = Orchestrator(bridge.root)
    batch.open(step("a", "T1"))
    batch.record("critic", "a")
    api.queue(Reply.bash("touch a.py"), "I need permission.")
    shown = bridge.ask(*part("executor", "a"), "--permission-mode", "default")["batch"]
    assert shown["due"] == [{"role": "executor", "steps": ["a"]}]
    assert "denied Bash" in shown["warnings"][0]["message"]
    assert bridge.ask("executor", "Why?")["warnings"][0]["code"] == "no_role"


def test_a_recommendation_is_taken_before_the_next_turn_is_checked(project, batch, model):
    batch.open(step("a"), step("b"), size=1)
    model.queue(as_report({"batch_recommendation": {"steps": 2}}))
    project.run("spawn", *part("producer", "a"))
    until(lambda: not batch.status()["in_flight"])
    assert project.ask(*part("producer", "b"))["batch"]["steps"] == ["a", "b"]


def test_scouts_and_haiku_agents_close_after_one_turn_and_others_are_left_alone(project, batch):
    project.agent("quick", "model: haiku")
    project.ask("own", "no role")
    batch.open(step("a"))
    project.ask("scout", "look", "--role", "scout")
    project.ask(*part("producer", "a"), "--agent", "quick")
    assert batch.close(early=True)["chain_turns"] == 1
    assert "would not have its --agent" in project.refusal("ask", "producer", "again")["message"]
    handles = project.json("status", "--all")["handles"]
    assert [(h["handle"], h["state"]) for h in handles] == [
        ("own", "idle"), ("producer", "closed"), ("scout", "closed"),
    ]  # fmt: skip


def test_self_fixes_warn_past_ten_lines_and_are_handed_to_the_verifier(project, batch, model):
    batch.open(step("a"))
    project.write("code.py", "x\n")
    batch.record("producer", "a")
    for lines, warnings in [(10, 0), (1, 1), (9, 1)]:
        diff = batch.write("fix.diff", diff_of(lines))
        assert len(batch.self_fix("critic", "a", diff, "true")["warnings"]) == warnings
    again = ["batch", "self-fix", "critic", "--step", "a", "--diff", "fix.diff", "--check"]
    assert "exited 7: broken" in project.refusal(*again, "echo broken; exit 7")["message"]
    assert len(project.json(*again, "true")["warnings"]) == 1
    batch.reach("verifier")
    model.queue(as_report(verdicts("a")))
    project.ask(*part("verifier", "a"))

    attached = re.findall(r"\S+\.diff", model.requests[0].prompt)
    assert [(project.root / path).read_text() for path in attached] == list(
        map(diff_of, (10, 1, 9))
    )
    assert "self-fixes 3" in batch.close()["records"][2]
