"""A batch never passes on work that was not done, and still accepts work that was."""

import json

import pytest

from bridge import InvalidInput, Refused, TurnWarning
from bridge.model.changes import Change
from bridge.model.tool_calls import Call
from bridge.runner.open_ledger import open_ledger
from bridge.store.rows import BatchEvent
from bridge.testing import Reply
from tests.support.batches import Orchestrator, as_report, codes, phanes_report, step, verdicts
from tests.support.scripted_model import Shell

APPLIED = as_report({"failed_step": "none"})
PASS = json.dumps(verdicts("a"))
DENIED = {"warnings": (TurnWarning("permission_denied", "it was denied a tool"),)}
LACKED = DENIED | {"remedy": ("--approvals",)}


def changed(*paths):
    return tuple(Change(path, "modified", 1, 0) for path in paths)


@pytest.fixture
def executor(delegator):
    """Runs an executor of the steps a and b, and returns the role that is then due."""
    delegator.open(step("a"), step("b"))
    delegator.reach("executor")

    def run(answer, *paths, **columns):
        delegator.delegate("executor", answer, changes=changed(*paths), **columns)
        return delegator.due()[0][0]

    return run


@pytest.mark.parametrize("paths", [(), ("a.py",), ("test.log",)])
def test_an_executor_that_changed_no_file_of_a_step_is_due_again(delegator, executor, paths):
    assert executor(APPLIED, *paths) == "executor"
    assert "changed no file of" in delegator.status()["warnings"][0].message
    assert delegator.close(early=True)["receipt"]["verdict"] == "fail"


def test_the_steps_before_a_failed_one_must_have_changed_their_files(executor):
    assert executor(as_report({"failed_step": "b"})) == "executor"
    assert executor(as_report({"failed_step": "b"}), "a.py") == "verifier"


def test_the_work_of_a_turn_that_was_due_again_counts_for_the_next(executor):
    assert executor("Done.", "a.py", "b.py") == "executor"
    assert executor(APPLIED) == "verifier"


def test_an_executor_that_lacked_a_permission_must_finish_its_work(executor):
    denied = (Call("Write", {"file_path": "/b2.py"}),)
    failed = as_report({"failed_step": "b"})
    assert executor(failed, "a.py", "b.py", denied=denied, **LACKED) == "executor"
    assert executor(APPLIED) == "executor"
    assert executor(APPLIED, "b.py") == "verifier"


def test_a_rework_must_change_something_but_not_every_step(delegator, executor):
    executor(APPLIED, "a.py", "b.py")
    delegator.hand_in("verifier", "Verdict: FAIL")
    delegator.reach("executor")
    assert executor(APPLIED) == "executor"
    assert executor(APPLIED, "b.py") == "verifier"


@pytest.mark.parametrize("role", ["executor", "visual", "verifier"])
@pytest.mark.parametrize("text", ["12 tests fail.", ""])
def test_an_outcome_is_never_assumed_from_a_report(delegator, role, text):
    delegator.open(step("a", screens=["home"]))
    delegator.reach(role)
    delegator.delegate(role, text)
    with pytest.raises(InvalidInput, match="nothing states"):
        delegator.hand_in(role, text)
    assert role in dict(delegator.due())
    assert "outcome_assumed" in codes(delegator.record_turn(role, None, None, None))
    assert role not in dict(delegator.due())


def test_an_answer_with_no_verdict_does_not_use_up_the_security_review(delegator):
    delegator.open(step("a", security=True))
    delegator.reach("security")
    delegator.delegate("security", "I could not find the patch.")
    with pytest.raises(InvalidInput, match="nothing states"):
        delegator.hand_in("security", "I could not find the patch.")
    assert delegator.due() == [("security", "a")]


def test_a_pass_that_an_earlier_release_assumed_stays_a_pass(batch):
    batch.open(step("a", "T1"))
    batch.record("critic", "a")
    began = {"kind": "Began", "role": "executor", "steps": ["a"], "worker": "e", "effort": "high"}
    warning = ["no_changes", "the executor changed no file"]
    ended = {"kind": "Ended", "assumed": ["a"], "warnings": [warning]}
    with open_ledger(batch.caller.project) as ledger, ledger.write() as tx:
        for event in (began, ended):
            tx.insert(BatchEvent(1, event | {"turn_id": 7}))
    assert codes(batch.status()) == ["no_changes"]
    receipt = batch.close()["receipt"]
    assert receipt["steps_completed"] == ["a"]
    assert receipt["register_lines"]["blockers"] == "a: outcome_assumed for its executor"


def test_a_report_on_a_pipe_is_not_taken_for_no_report(project):
    batch = Orchestrator(project.root)
    batch.open(step("a"))
    batch.reach("verifier")
    project.run("batch", "record", "verifier", input="12 tests fail.", code=2)
    assert batch.due() == [("verifier", "a")]


@pytest.mark.parametrize(("columns", "due"), [(LACKED, [("verifier", "a")]), (DENIED, [])])
def test_a_check_that_lacked_a_permission_is_due_again(delegator, columns, due):
    delegator.open(step("a"))
    delegator.reach("verifier")
    delegator.delegate("verifier", PASS, **columns)
    assert delegator.due() == due


@pytest.mark.parametrize("role", ["critic", "verifier"])
@pytest.mark.parametrize(
    ("text", "counts"),
    [
        (f"Earlier I said:\n{PASS}\nThat was wrong: it leaks.", False),
        (f"```json\n{PASS}\n```\n## I withdraw that", False),
        (phanes_report(f"{PASS}\nThat was wrong."), False),
        (phanes_report(**verdicts("a")) + "No, it leaks.", False),
        ("Verdict: PASS\nBut 12 tests fail.", False),
        (f"It is fine: `{PASS}`.", True),
        (f"Fine.\n```json\n{PASS}\n```\n", True),
        (f"{PASS}\n**Verdict:** PASS", True),
        (phanes_report(f"```json\n{PASS}\n```\n## Handoff\n```json") + "```", True),
    ],
)
def test_a_pass_counts_only_where_it_ends_the_answer(delegator, role, text, counts):
    delegator.open(step("a"))
    delegator.reach(role)
    delegator.delegate(role, text)
    waits_for = delegator.status()["progress"][0]["waits_for"]
    assert (waits_for in ([], ["executor"])) == counts
    assert "only if nothing follows it" in delegator.workspace.model.requests[0].prompt


@pytest.mark.commands_in_process
@pytest.mark.parametrize("in_git", [False, True])
def test_a_real_executor_passes_only_once_it_has_written(bridge, api, in_git):
    if in_git:
        bridge.repository()
    batch = Orchestrator(bridge.root)
    batch.open(step("a", "T1"), strict=True)
    batch.record("critic", "a")
    write = Reply(tool="Write", tool_input={"file_path": f"{bridge.root}/a.py", "content": "x"})
    ask = ["executor", "Apply it.", "--role", "executor"]

    api.queue(APPLIED, write, as_report({"failed_step": "a"}), write, APPLIED)
    bridge.ask(*ask, "--permission-mode", "default")
    assert batch.due() == [("executor", "a")]
    bridge.ask(*ask, code=None)
    assert batch.due() == [("executor", "a")]
    bridge.run("set", "executor", "--permission-mode", "acceptEdits")
    bridge.ask(*ask)
    assert batch.close()["receipt"]["verdict"] == "pass"
    assert (bridge.root / "a.py").read_text() == "x"


@pytest.mark.parametrize("ending", ["merged", "left", "discarded"])
@pytest.mark.long
def test_a_step_that_was_applied_in_a_worktree_counts_only_once_merged(project, model, ending):
    project.repository()
    batch = Orchestrator(project.root)
    batch.open(step("a"))
    batch.reach("executor")
    model.queue(Shell("echo done > a.py", then=APPLIED))
    project.ask("builder", "Apply it.", "--role", "executor", "--worktree")
    batch.finish()
    with pytest.raises(Refused, match="worktree of builder"):
        batch.close()
    if ending != "left":
        project.run(*(["merge"] if ending == "merged" else ["close", "--force"]), "builder")
    receipt = batch.close(early=ending != "merged")["receipt"]
    expected = ("pass", ["a"]) if ending == "merged" else ("fail", [])
    assert (receipt["verdict"], receipt["steps_completed"]) == expected


@pytest.mark.parametrize("is_applied_again", [False, True])
def test_a_step_whose_executor_was_undone_is_not_completed(project, model, is_applied_again):
    project.repository()
    batch, ask = Orchestrator(project.root), ["builder", "Apply it.", "--role", "executor"]
    batch.open(step("a"))
    batch.reach("executor")
    model.script = lambda request: Shell("echo done > a.py", then=APPLIED)
    project.ask(*ask)
    project.run("undo", "builder")
    if is_applied_again:
        batch.hand_in("verifier", "Verdict: FAIL")
        batch.reach("executor")
        project.ask(*ask)
    batch.finish()
    receipt = batch.close()["receipt"]
    expected = ("pass", ["a"]) if is_applied_again else ("fail", [])
    assert (receipt["verdict"], receipt["steps_completed"]) == expected
