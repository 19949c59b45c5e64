"""Plans, reports and diffs as models and people write them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge import InvalidInput
from bridge.phanes.batch.diff_file import read_diff
from bridge.phanes.batch.documents import objects
from bridge.phanes.batch.events import Role
from bridge.phanes.batch.plan_file import read_plan
from bridge.phanes.batch.report_file import read_report
from tests.support.batches import as_report, step, verdicts
from tests.support.strategies import spoiled

PASS = {"spec_compliance": "pass", "quality": "pass"}


def plan_of(*steps):
    return json.dumps({"steps": steps})


def test_a_plan_is_read_as_it_was_meant():
    text = 'Here:\n```json\n{"Steps": [{"ID": 2.10, "Phase": 2, "tier": " t2", "files": "A.py",'
    text += '"needs": [2.9], "notes": "x", "screens": null}]}\n```'
    (read,) = read_plan(text, "p", "/r").steps
    assert read[:3] == ("2.10", "2", "T2")
    assert (list(read.files), list(read.needs)) == (["a.py"], ["2.9"])


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (plan_of(step("a"), step("b", "T4")), "step b: tier: "),
        (plan_of(step("a"), {"phase": "1", "tier": "T1"}), "step number 2: id: is missing"),
        (
            plan_of(step("a", securty=True)),
            "step a: securty: no such field; did you mean security?",
        ),
        (plan_of(step("a", security_sensitive=True)), "did you mean security?"),
        (plan_of(step("a", depends_on=["z"])), "did you mean needs?"),
        (plan_of(step("a", security="maybe")), "step a: security: "),
        (plan_of(step("a", files=[{}])), "step a: files.0: "),
        (plan_of(step("a"), step("a")), "step a: id: is used twice"),
        (plan_of("a"), "step number 1: must be an object"),
        (plan_of(), "steps: "),
        (plan_of(step("a"))[:-2] + ",]}", "not valid JSON"),
        (plan_of(step("a")).replace('"tier"', '"tier": "T1", "tier"'), "'tier' has two values"),
        (plan_of(step("a")) + plan_of(step("b")), "more than one plan"),
    ],
)
def test_a_fault_in_a_plan_names_its_step_and_field(text, fault):
    with pytest.raises(InvalidInput) as refused:
        read_plan(text, "plan.json", "/r")
    assert fault in refused.value.message


@pytest.mark.parametrize(
    ("text", "steps", "passed", "remark"),
    [
        (as_report({"verdicts": PASS}), "a", [True], ""),
        (
            'Fine. {"Verdicts": {"Spec-Compliance": "PASS", "quality": " pass"}} Bye.',
            "a",
            [True],
            "",
        ),
        (as_report(verdicts("a")) + as_report(verdicts("a", "a")), "a", [False], ""),
        (as_report(verdicts("ab", "b")), "ab", [True, False], ""),
        (
            as_report(verdicts("a")),
            "ab",
            [True, False],
            "step b: verdicts.spec_compliance: is missing",
        ),
        (
            as_report({"verdicts": PASS}),
            "ab",
            [False, False],
            "one pair was given for several steps",
        ),
        (as_report({"verdicts": {"spec_compliance": "pass"}}), "a", [False], "verdicts.quality"),
        (
            as_report({"verdicts": PASS | {"quality": "ok"}}),
            "a",
            [False],
            "step a: verdicts: quality",
        ),
        (as_report(verdicts("a")) + '{"verdicts": {"a": {"qual', "a", [False], "not valid"),
        (as_report(verdicts("a")) + "{'verdict': 'fix_required'}", "a", [False], "top level"),
        ("""It calls startswith('{"').\n""" + as_report(verdicts("a")), "a", [True], ""),
        (as_report({"verdicts": {"Step a": PASS}}), "a", [True], ""),
        (as_report({"verdicts": [{"step": "a"} | PASS]}), "a", [True], ""),
        (as_report({"verdicts": PASS | {"quality": "FAIL"}}), "a", [False], ""),
        ("All good, pass!", "a", [False], "is missing"),
    ],
)
def test_only_a_plain_pass_passes(text, steps, passed, remark):
    report = read_report(text, Role.CRITIC, list(steps))
    assert list(report.passed.values()) == passed
    remarks = " ".join(report.faults + report.gaps)
    assert remark in remarks if remark else not remarks


@pytest.mark.parametrize(
    ("text", "failed"),
    [
        ('{"failed_step": null}', None),
        ('{"failed_step": "N/A"}', None),
        ('Set {"retries": MAX}. Both applied, so no "failed_step".', None),
        ('{"failed_step": "b"}', "b"),
        ('{"Failed-Step": "Step b"}', "b"),
    ],
)
def test_an_executors_failed_step(text, failed):
    report = read_report(text, Role.EXECUTOR, ["a", "b"])
    assert (report.failed_step, report.faults) == (failed, [])


@pytest.mark.parametrize(
    ("role", "text"),
    [
        (Role.EXECUTOR, '{"failed_step": "z"}'),
        (Role.EXECUTOR, '{"failed_step": ["b"]}'),
        (Role.EXECUTOR, '{"report": {"failed_step": "b"}}'),
        (Role.EXECUTOR, "{'failedStep': 'b'}"),
        (Role.VERIFIER, '{"verdicts": {"quality": "fix_required",}}'),
        (Role.VERIFIER, '{"verdict": "fix_required"}'),
        (Role.VERIFIER, '{"verdicts": "fix_required"}'),
        (Role.VISUAL, '{"verdicts": {"a": {"verdict": "Fix required"}}}'),
        (Role.VERIFIER, '{"verdicts": {"quality": "pass", "tests": "failed"}}'),
    ],
)
def test_a_failure_in_another_form_is_never_read_as_success(role, text):
    assert read_report(text, role, ["a", "b"]).faults


def test_a_verifier_may_name_a_failed_step():
    assert read_report('{"failed_step": "b"}', Role.VERIFIER, ["a", "b"]).passed == {"b": False}


def test_a_recorded_report_that_cannot_be_understood_changes_nothing(batch):
    batch.open(step("a", "T1"))
    with pytest.raises(InvalidInput, match="step a: verdicts: quality"):
        batch.record("critic", "a", report={"verdicts": PASS | {"quality": "maybe"}})
    assert batch.status()["chain_turns"] == 0


@given(spoiled({"steps": [step("a", needs=["z"], security=True), step("b")]}))
def test_any_plan_is_read_or_refused(plan):
    try:
        steps = read_plan(json.dumps(plan), "plan.json", "/r")
    except InvalidInput:
        return
    assert json.dumps(steps, ensure_ascii=False).encode()


@given(spoiled(verdicts("ab", "b") | {"batch_recommendation": {"steps": 2}}), st.sampled_from(Role))
def test_no_spoiled_report_passes_a_failing_step(report, role):
    read = read_report(as_report(report), role, ["a", "b"])
    assert role not in (Role.CRITIC, Role.SECURITY) or read.passed["b"] is False


HEAD = "diff --git a/q.sql b/q.sql\n--- a/q.sql\n+++ b/q.sql\n"


@pytest.mark.parametrize(
    ("diff", "lines", "beyond"),
    [
        (HEAD + "@@ -1,3 +1,3 @@\n x\n--- old comment\n+++ new\n y\n", 2, None),
        (HEAD + "@@ -1 +1 @@\n-a\n+b\n+c\n+d\n" + HEAD + "@@ -1 +1 @@\n-a\n+b\n", 6, None),
        (HEAD + "@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+b\n-- \n2.39.5\n", 2, None),
        ("--- /dev/null\n+++ b/n.py\n@@ -0,0 +1 @@\n+x\n", 1, "adds a new file"),
        ("--- n.py\t1970-01-01\n+++ n.py\n@@ -0,0 +1 @@\n+x\n", 1, "adds a new file"),
        ("diff --git a/e b/e\nnew file mode 100644\n", 0, "adds a new file"),
        ("--- a/q\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n", 1, "deletes a file"),
        ("diff --git a/a b/b\nrename from a\nrename to b\n", 0, "renames a file"),
    ],
)
def test_diffs(diff, lines, beyond):
    read = read_diff(diff)
    assert (read.lines, read.beyond_editing) == (lines, beyond)


def test_a_verdict_is_read_after_any_number_of_snippets():
    text = '```js\nconst a = {"key": value};\n```\n' * 2000 + json.dumps({"verdicts": {"a": PASS}})
    report = read_report(text, Role.CRITIC, ["a"])
    assert (report.passed, report.faults) == ({"a": True}, [])


def test_a_deep_object_with_a_repeated_key_is_one_fault():
    inner = '{"pad": [' + "{}," * 1000 + '{}], "verdicts": 1, "verdicts": 2}'
    text = '{"a":' * 199 + inner + "}" * 199
    assert [str(one) for one, _ in objects(text)] == ["the key 'verdicts' has two values"]


@pytest.mark.parametrize("broken", ['{"a": 1, "a": 2, "verdicts": {}}', '{"verdicts":' * 5000])
def test_a_verdict_that_cannot_be_read_cancels_an_earlier_pass(broken):
    report = read_report(json.dumps({"verdicts": {"a": PASS}}) + broken, Role.CRITIC, ["a"])
    assert report.passed == {"a": False}
