"""Reports in the form that Phanes's own agents write, and what a strict batch makes of them."""

import time
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bridge import InvalidInput
from bridge.phanes.batch.events import Role
from bridge.phanes.batch.report_file import read_report
from tests.support.batches import as_report, codes, phanes_report, step, verdicts
from tests.support.workspace import SAMPLES

PLAN = [step("1.1", screens=["home"]), step("1.2", screens=["home"]), step("1.3")]
# Each sample's role, and its outcome in an ordinary batch and in a strict one.
OUTCOMES = {
    "executor-stopped.md": ("executor", "due again", "due again"),
    "verifier-drift.md": ("verifier", "due again", "due again"),
    "visual-fail.md": ("visual", "sent back", "sent back"),
    "visual-unverified.md": ("visual", "unverified", "unverified"),
    "rec-fragment.md": ("producer", "grown", "grown"),
}


def outcome_in(batch, role):
    shown = batch.status()
    if len(shown["steps"]) == 3:
        return "grown"
    if role in dict(batch.due()):
        return "due again"
    if all(progress["sent_back"] for progress in shown["progress"]):
        return "sent back"
    batch.finish()
    blockers = batch.close()["receipt"]["register_lines"]["blockers"]
    if "visual_unverified" in codes(shown) and "1.2: VISUAL: UNVERIFIED" in blockers:
        return "unverified"
    return "passed"


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("name", sorted(path.name for path in (SAMPLES / "reports").iterdir()))
class TestEachSample:
    def test_as_a_recorded_report(self, batch, name, strict):
        role, ordinarily, strictly = OUTCOMES[name]
        batch.open(*PLAN, size=2, strict=strict)
        batch.reach(role)
        with suppress(InvalidInput):
            batch.record_turn(role, None, None, SAMPLES / "reports" / name)
        assert outcome_in(batch, role) == (strictly if strict else ordinarily)

    def test_as_a_bridge_turns_answer(self, delegator, name, strict):
        role, ordinarily, strictly = OUTCOMES[name]
        delegator.open(*PLAN, size=2, strict=strict)
        delegator.reach(role)
        delegator.delegate(role, (SAMPLES / "reports" / name).read_text())
        assert outcome_in(delegator, role) == (strictly if strict else ordinarily)


def said(text, role=Role.VISUAL):
    report = read_report(text, role, ["a", "b"])
    assert not report.faults
    if report.failing:
        return "fail"
    if report.unstated:
        return "nothing"
    return "unverified" if report.unverified else "pass"


LINES = {
    "fail": [
        "Verdict: FAIL", "verdict: fail.", "**Verdict:** FAIL", "**Verdict**: `FAIL` (cut off)",
        "## Verdict: Failed", "- Overall verdict - ❌ FAIL", "| Verdict | FAIL |",
        "### Verdict\n\n**FAIL**", "Verdict: fix_required", "Verdict: PASS\nVerdict: FAIL",
        "VISUAL: UNVERIFIED\nVerdict: FAIL", "So:\n```\nVerdict: FAIL\n```",
        "Verdict: FAILURE", "It is cut off. Verdict: FAIL", "Verdict: PASS\nStep b verdict: FAIL",
        "Verdict (a): PASS\nVerdict (b): FAIL", '{"summary": "Verdict: FAIL"}',
    ],
    "pass": [
        "Verdict: PASS", "1. __Verdict__: passed ✅", "Verdict: PASS (3 viewports, 0 failed)",
        "> Verdict: FAIL\n\nVerdict: PASS", "Before:\n```text\nVerdict: FAIL\n```\nVerdict: PASS",
        "Previous verdict: FAIL\nVerdict: PASS", "Verdict: PASS - no tests failed", "VISUAL: PASS",
        "Visual: fail-safe banner shows\nVerdict: PASS",
    ],
    "unverified": [
        "VISUAL: UNVERIFIED", "**Visual:** unverified, no browser",
        "No browser. VISUAL: UNVERIFIED", '{"summary": "VISUAL: UNVERIFIED"}',
    ],
    "nothing": [
        "All tests pass.", "4 failed.", "The last verdict: FAIL.", '"Verdict: PASS" is its claim',
        "> Verdict: PASS", "> Verdict: FAIL", "Verdict: PASS | FAIL", "Verdict: pass if it builds",
        "Verdict: not a pass", "Verdict: passable", "Visual fail states look right",
        "Its log:\n```\nVerdict: PASS\n```", '> {"failed_step": "none"}', '{"verdicts": {}}',
        'I would have said "next_agent": "fix_required".', "No need for VISUAL: UNVERIFIED.",
        "Verdict: PASS, 4 failed", "Verdict: PASS (partial)", "Verdict: PASS\nVerdict: BLOCKED",
    ],
}  # fmt: skip
WRAPPINGS = [
    lambda text: text,
    lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    lambda text: f"````markdown\n{text}````\n",
    lambda text: "".join(f"> {line}\n" for line in text.splitlines()),
]


@pytest.mark.parametrize("meaning", LINES)
def test_a_line_states_an_outcome_and_prose_does_not(meaning):
    for line in LINES[meaning]:
        for wrap in WRAPPINGS:
            text = wrap(phanes_report(line))
            assert said(text) == meaning, text


@pytest.mark.parametrize("role", [Role.CRITIC, Role.EXECUTOR, Role.VERIFIER])
def test_handing_back_fails_every_step_unless_some_are_named(role):
    def passed(**keys):
        report = read_report(phanes_report(next_agent="Fix Required", **keys), role, ["a", "b"])
        assert not report.faults
        return report.passed

    assert passed() == passed(**verdicts("ab")) == {"a": False, "b": False}
    assert passed(**verdicts("ab", "b")) == {"a": True, "b": False}


@pytest.mark.parametrize(
    ("role", "text", "meaning"),
    [
        (Role.EXECUTOR, as_report(verdicts("ab")), "nothing"),
        (Role.EXECUTOR, 'I am to write {"failed_step": "none"}, but stopped.', "nothing"),
        (Role.EXECUTOR, 'So {"failed_step": "b"}, as the patch is stale.', "fail"),
        (Role.VERIFIER, as_report(verdicts("ab")) + "So the critic. But 4 tests fail.", "nothing"),
        (Role.VERIFIER, as_report(verdicts("ab")), "pass"),
    ],
)
def test_a_pass_amid_the_prose_may_be_a_quotation(role, text, meaning):
    assert said(phanes_report(text), role) == meaning


@pytest.mark.parametrize(
    ("role", "text", "meaning"),
    [
        (Role.EXECUTOR, 'I would write {"failed_step": "none"}, but b is stale.', "nothing"),
        (Role.EXECUTOR, phanes_report(failed_step="none", **verdicts("ab", "b")), "fail"),
        (Role.VERIFIER, as_report(verdicts("ab", "b")) + phanes_report(failed_step="none"), "fail"),
        (Role.VERIFIER, phanes_report(verdict="FAIL", **verdicts("ab")), "fail"),
        (Role.VERIFIER, phanes_report("Verdict: PASS", next_agent="`fix_required` (b)"), "fail"),
        (Role.VERIFIER, phanes_report(verdicts={"a": "pass", "b": "fail"}), "fail"),
        (Role.VERIFIER, phanes_report(verdicts={"a": "pass", "b": "pass"}), "pass"),
        (Role.VERIFIER, phanes_report("Visual: pass\nTests: 4 failed"), "nothing"),
        (Role.VERIFIER, phanes_report(as_report(verdicts("ab")) + "## Handoff\n```JSON"), "pass"),
        (Role.CRITIC, phanes_report("Round 1 verdict: fix_required", **verdicts("ab")), "pass"),
        (Role.CRITIC, phanes_report("Visual: fail states are there", **verdicts("ab")), "pass"),
    ],
)
def test_a_pass_never_hides_a_failure_that_is_stated_beside_it(role, text, meaning):
    assert said(text, role) == meaning


def test_a_stated_pass_is_refused_if_the_verdicts_hold_a_failure_of_no_known_step(batch):
    batch.open(step("a", "T1"))
    review = phanes_report(verdicts={"a (again)": {"quality": "fix_required"}})
    with pytest.raises(InvalidInput, match="the report fails step a"):
        batch.hand_in("critic", review, outcome="pass")


@pytest.mark.parametrize(
    "bare",
    [
        '```json\n"Batch_Recommendation": {\n "Steps": 2\n},\n```',
        '**batch_recommendation:** {"steps": "2", "reason": "small"}',
        '"batch_recommendation": {"steps": 1}, or rather "batch_recommendation": {"steps": 2}',
    ],
)
def test_a_bare_recommendation_is_taken(bare):
    report = read_report(phanes_report(bare), Role.PRODUCER, ["a"])
    assert (report.recommendation.steps, report.faults) == (2, [])


@pytest.mark.parametrize(
    ("role", "options", "waits_for"),
    [
        ("executor", {"outcome": "PASS"}, [["verifier"], ["verifier"]]),
        ("executor", {"failed_step": "b"}, [["verifier"], []]),
        ("executor", {"failed_step": "none"}, [["verifier"], ["verifier"]]),
        ("verifier", {"outcome": "fail"}, [["producer"], ["producer"]]),
        ("verifier", {"outcome": "fail", "failed_step": "b"}, [[], ["producer"]]),
        ("critic", {"outcome": "pass"}, [["executor"], ["executor"]]),
        ("producer", {"outcome": "fail"}, [["producer"], ["producer"]]),
    ],
)
def test_the_orchestrator_may_state_the_outcome(batch, role, options, waits_for):
    batch.open(step("a"), step("b"), strict=True)
    batch.reach(role)
    shown = batch.hand_in(role, phanes_report(), **options)
    assert [progress["waits_for"] for progress in shown["progress"]] == waits_for
    assert "outcome_assumed" not in codes(shown)


def test_a_strict_batch_leaves_a_review_with_no_verdict_due(delegator):
    delegator.open(step("a"), strict=True)
    delegator.reach("critic")
    shown = delegator.delegate("critic", "Looks fine to me.")
    assert (delegator.due(), shown["progress"][0]["sent_back"]) == ([("critic", "a")], 0)


# A text, and the roles from which it is a stated pass of every step.
AFTER_REVIEW = {"executor", "visual", "verifier"}
TEXTS = [
    (phanes_report(**verdicts("ab")), {"critic", *AFTER_REVIEW}),
    (phanes_report(failed_step="none"), AFTER_REVIEW),
    (phanes_report("Verdict: PASS"), AFTER_REVIEW),
    (phanes_report(next_agent="fix_required", **verdicts("ab")), set()),
    (phanes_report("Verdict: FAIL", failed_step="none"), set()),
    *((phanes_report(line), set()) for line in LINES["nothing"]),
    ("", set()),
]
turns = st.tuples(
    st.sampled_from(TEXTS[:3]) | st.sampled_from(TEXTS),
    st.sampled_from([None, None, "pass", "fail"]),
)


@settings(max_examples=20)
@given(st.sampled_from(["T1", "T2"]), st.lists(turns, min_size=4, max_size=12))
def test_in_a_strict_batch_no_step_completes_without_a_stated_pass(batch, tier, taken):
    shown = batch.open(*(step(id, tier, screens=["home"]) for id in "ab"), strict=True)
    stated = {}
    for (text, passes_from), outcome in taken:
        if shown["due"]:
            role = shown["due"][0]["role"]
            with suppress(InvalidInput):
                shown = batch.hand_in(role, text, outcome=outcome)
                stated[role] = outcome == "pass" or (role in passes_from and not outcome)
    receipt = batch.close(early=True)["receipt"]
    owed = ["critic", "executor", "visual"] + (["verifier"] if tier == "T2" else [])
    assert bool(receipt["steps_completed"]) == all(stated.get(role) for role in owed)
    assert receipt["steps_completed"] or receipt["verdict"] == "fail"


@pytest.mark.parametrize(
    "piece",
    [
        "`",
        "*",
        "1 ",
        "verdict: ",
        '{"a":',
        '"batch_recommendation": ',
        '"next_agent": "',
        "|",
        "| ",
        "|-",
        "| a | FAIL |\n",
    ],
)
@pytest.mark.long
def test_a_long_report_is_read_in_linear_time(piece):
    began = time.process_time()
    for role in (Role.PRODUCER, Role.VERIFIER):
        read_report(piece * (300_000 // len(piece)) + "x`", role, ["a"])
    assert time.process_time() - began < 10  # a quadratic reading takes minutes
