import pytest

from bridge import InvalidInput, Refused
from tests.support.batches import step, verdicts

ABC = [step("a"), step("b"), step("c")]


def refusal(action, *args):
    with pytest.raises(Refused) as refused:
        action(*args)
    return refused.value.code


@pytest.mark.parametrize(
    ("tier", "shared", "turns"), [("T1", 0, 2), ("T1", 1, 6), ("T2", 0, 4), ("T2", 1, 12)]
)
def test_chain_turns_of_three_steps(batch, tier, shared, turns):
    opened = batch.open(*(step(id, tier, files=["x" if shared else id]) for id in "abc"))
    assert len(batch.finish()) == opened["planned_turns"] == turns
    closed = batch.close()
    assert closed["records"][1].endswith(f"steps a, b, c, chain turns {turns}.")
    assert closed["receipt"]["register_lines"] == {
        "latest": "c",
        "next": "done",
        "blockers": "none",
    }


@pytest.mark.parametrize(
    ("second", "named"),
    [
        ({"tier": "T3"}, "tier: b is T3"),
        ({"security": True}, "security: b is a security step"),
        ({"files": []}, "unbounded: b lists no files"),
        ({"files": ["docs/*.md"]}, "unbounded: b lists a pattern, not files"),
        *(
            ({"files": [path]}, f"unbounded: b lists {path!r}, which may be no path in the project")
            for path in ("a.py, b.py", "src/a.py (new)", "src/a.py:10", "/src/a.py", "tbd")
        ),
        ({"needs": ["a"]}, "overlap: b needs a"),
        ({"needs": ["Step a"]}, "overlap: b needs a"),
        ({"files": [".\\lib\\..\\SRC\\A.py"]}, "overlap: a and b share the file src/a.py"),
        ({"files": ["src/"]}, "overlap: a and b share the file src/a.py"),
        ({"files": ["link/a.py"]}, "overlap: a and b share the file src/a.py"),
        ({"files": ["."]}, "overlap: a and b share the file src/a.py"),
        ({"phase": "2"}, "single step"),
        ({"files": ["src/a.pyi", "sr"], "needs": ["done-before"]}, None),
    ],
)
def test_each_gate_condition_is_named_in_the_record(batch, second, named):
    (batch.root / "link").symlink_to("src")
    batch.open(step("a", files=[str(batch.root / "src/a.py")]), step("b") | second)
    mode = f"per-step ({named})" if named else "grouped"
    assert batch.close(early=True)["records"][1].startswith(f"Batch mode: {mode}, steps a")


@pytest.mark.parametrize(
    ("third", "asked", "heavy", "outcome"),
    [
        ({}, 3, False, "executed 3 (grown)"),
        ({}, 1, False, "executed 1 (shrunk)"),
        ({}, 2, False, "executed 2 (unchanged)"),
        ({}, 4, False, "executed 2 (clamped: over 3 steps)"),
        ({"phase": "2"}, 3, False, "executed 2 (clamped: across a phase)"),
        ({}, 3, True, "executed 2 (clamped: context heavy)"),
        ({"tier": "T3"}, 3, False, "executed 2 (clamped: grouping gate, tier: c is T3)"),
    ],
)
def test_a_renegotiation_is_adopted_or_clamped_and_is_the_only_one(
    batch, third, asked, heavy, outcome
):
    batch.open(step("a"), step("b"), step("c") | third, step("d"), size=2)
    batch.resize(asked, "planner", "my reason", heavy)
    assert refusal(batch.resize, asked, "planner", "again", False) == "renegotiation"
    line = (
        f"Batch sizing: estimated 2, {outcome}, on planner's recommendation of {asked}: my reason."
    )
    batch.finish()
    assert batch.close()["records"][0] == line


def test_a_recommendation_in_the_planners_report_is_taken_and_may_be_restated(batch):
    batch.open(*ABC, size=1)
    advice = {"batch_recommendation": {"steps": 3, "reason": "small"}}
    shown = batch.record("producer", "a", report=advice)
    assert (shown["steps"], shown["warnings"][0].code) == (["a", "b", "c"], "renegotiated")
    assert batch.due() == [("producer", "b,c")]
    assert refusal(batch.record, "critic", "a") == "grouping"
    assert refusal(batch.resize, 2, "producer", "other", False) == "renegotiation"
    assert batch.resize(3, "producer", "small", True)["steps"] == ["a"]


def test_the_lookahead_has_two_further_steps_of_the_phase_and_none_for_t1(batch):
    block = batch.open(*ABC, step("d"), size=1)["lookahead"]
    assert ("size 1, steps a" in block, "c Do c" in block, "Do d" in block) == (True, True, False)
    batch.close(early=True)
    assert batch.open(step("a", "T1"), step("b"))["lookahead"] is None


def test_mixed_tiers_and_screens_each_get_one_turn_over_their_own_steps(batch):
    batch.open(
        step("a", "T1", screens=["login"], viewports=["390x844"]),
        step("b", screens=["login", "home"]),
        step("c"),
    )
    for role, steps in [("producer", "b,c"), ("critic", "a,b,c"), ("executor", "a,b,c")]:
        assert batch.due() == [(role, steps)]
        shown = batch.record(role, steps)
    assert (shown["screens"], shown["viewports"]) == (["login", "home"], ["390x844"])
    assert batch.finish() == [("visual", "a,b"), ("verifier", "b,c")]


def test_reflect_takes_the_failing_steps_alone_as_one_loop(batch):
    batch.open(*ABC)
    batch.record("producer", "a,b,c")
    batch.record("critic", "a,b,c", failing="bc")
    assert refusal(batch.record, "producer", "b") == "grouping"
    assert refusal(batch.record, "producer", "b,c", (), None, "another") == "reflect"
    assert refusal(batch.record, "executor", "a,b") == "unreviewed_step"
    batch.record("executor", "a")
    rest = [("producer", "b,c"), ("critic", "b,c"), ("executor", "b,c"), ("verifier", "a,b,c")]
    assert batch.finish() == rest
    assert "producers 1 spawns + 1 resumes (1 reflect)" in batch.close()["records"][2]


def test_past_the_cap_the_batch_fails_at_that_step(batch):
    batch.open(step("a", "T1"))
    for loops in range(4):
        assert batch.due() == [("critic", "a")]
        shown = batch.record("critic", "a", failing="a")
        assert shown["undisposed"] == [{"step": "a", "letter": "c"}] * (loops > 0)
    assert refusal(batch.record, "critic", "a") == "batch_failed"
    receipt = batch.close()["receipt"]
    assert (receipt["verdict"], receipt["failed_step"], receipt["steps_completed"]) == (
        "fail",
        "a",
        [],
    )


def test_an_executors_failure_keeps_earlier_steps_and_drops_later_ones(batch):
    batch.open(*(step(id, "T1") for id in "abc"))
    batch.record("critic", "a,b,c")
    assert refusal(batch.record, "executor", "c") == "plan_order"
    batch.record("executor", "c,a,b", report={"failed_step": "b"})
    assert refusal(batch.resize, 1, "planner", "hide it", False) == "renegotiation"
    assert batch.close_batch(False, "SS00042")["receipt"] == {
        "steps_completed": ["a"],
        "verdict": "fail",
        "failed_step": "b",
        "ss_written": "SS00042",
        "report_paths": [
            str(batch.root / "reports/bridge/batch-1" / name)
            for name in ("1-critic.md", "2-executor.md")
        ],
        "register_lines": {
            "latest": "a",
            "next": "b",
            "blockers": "b: the executor could not apply it",
        },
    }


def test_a_step_that_has_run_its_chain_is_not_grouped_afterwards(batch):
    batch.open(*ABC, size=1)
    batch.finish()
    assert refusal(batch.resize, 2, "planner", "more", False) == "renegotiation"


@pytest.mark.parametrize(("failing", "verdict"), [("", "pass"), ("b", "fail")])
def test_an_early_close_names_what_is_left(batch, failing, verdict):
    batch.open(step("a", "T1"), step("b", "T1"))
    batch.record("critic", "a,b", failing)
    batch.record("executor", "a")
    receipt = batch.close(early=True)["receipt"]
    assert (receipt["verdict"], receipt["failed_step"]) == (verdict, failing or "none")
    role = "critic" if failing else "executor"
    assert receipt["register_lines"]["blockers"] == f"b: closed before its {role}"


def test_a_rework_that_the_critic_has_passed_is_no_failed_step(batch):
    batch.open(step("a", "T1", security=True))
    batch.record("critic", "a", failing="a")
    batch.record("critic", "a")
    assert batch.close(early=True)["receipt"]["failed_step"] == "none"


def test_a_verifiers_fix_required_sends_the_step_back(batch):
    batch.open(step("a"))
    for role in ("producer", "critic", "executor"):
        batch.record(role, "a")
    batch.record("verifier", "a", failing="a")
    assert [role for role, _ in batch.finish()] == ["producer", "critic", "executor", "verifier"]


def test_the_security_reviews_rework_is_checked_by_the_critic(batch):
    batch.open(step("a", security=True))
    batch.record("producer", "a")
    batch.record("critic", "a")
    assert refusal(batch.record, "executor", "a") == "unreviewed_step"
    with pytest.raises(InvalidInput, match="without its report"):
        batch.record_turn("security", "a", None, None)
    batch.record("security", "a", failing="a")
    assert [role for role, _ in batch.finish()] == ["producer", "critic", "executor", "verifier"]
    assert "security 1 passes" in batch.close()["records"][2]


def test_a_roster_with_no_security_reviewer_has_no_such_turn(batch):
    batch.open(step("a", "T1", security=True), security_reviewer=False)
    assert batch.finish() == [("critic", "a"), ("executor", "a")]


def test_per_step_chains_run_one_after_the_other(batch):
    batch.open(step("a"), step("b", needs=["a"]), step("c"), size=2)
    assert refusal(batch.record, "producer", "b") == "per_step"
    assert refusal(batch.record, "producer", "c") == "batch_size"
    assert refusal(batch.close_batch, False, None) == "chain_unfinished"
    assert refusal(batch.open, step("z")) == "batch_open"


def test_triggers_and_the_budget_in_the_record(batch):
    batch.open(step("a", security=True), step("b", "T3"), step("c"))
    batch.resize(2, "planner", "large", False)
    assert [tuple(one.values()) for one in batch.status()["undisposed"]] == [
        ("a", "a"),
        ("a", "d"),
        ("b", "b"),
    ]
    for _ in range(2):  # repeating a command spends nothing
        batch.trigger("a", "a", "critic", None)
    batch.trigger("a", "d", None, "fine as it is")
    batch.trigger("b", "b", "producer", None)
    assert batch.trigger("b", "a", "critic", None)["warnings"][0].code == "refused"
    batch.finish()
    assert batch.close()["records"][3] == (
        "Effort: baseline medium (assumed), triggers 4 fired: a/a elevated critic; "
        "a/d declined: fine as it is; b/b elevated producer; b/a refused: budget, "
        "elevations 2 of 2, resolved producer=high, critic=high, security=medium, "
        "executor=medium, verifier=medium"
    )


def test_an_elevation_of_an_unknown_name_warns(batch):
    batch.open(step("a"))
    assert "did you mean critic?" in batch.trigger("a", "b", "critc", None)["warnings"][0].message


def test_the_sixth_resume_in_the_own_session_calls_for_a_retire_notice(batch):
    batch.open(*(step(id, "T1", files=["x"]) for id in "abc"))
    notices = []
    for id in "abc":
        for failing in (id, id, ""):
            notices.append([w.code for w in batch.record("critic", id, failing)["warnings"]])
        batch.record("executor", id)
    assert notices == [[]] * 6 + [["retire_notice"]] + [[]] * 2
    assert "critic 1 spawn + 8 resumes (1 recycles)" in batch.close()["records"][2]


def test_a_changed_plan_is_flagged_and_not_followed(batch):
    batch.open(step("a", "T1"))
    batch.write("plan.json", "{}")
    shown = batch.record("critic", "a", report=verdicts("a"))
    assert ([w.code for w in shown["warnings"]], shown["steps"]) == (["plan_changed"], ["a"])
