"""The plan of a run, played out against tasks that end in any way and in any order."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bridge.rules import task_plan
from bridge.rules.task_plan import Action, Phase, Policy, Standing

ENDINGS = {
    Phase.WORKING: [Phase.READY, Phase.READY, Phase.FAILED, Phase.CUT_SHORT],
    Phase.LANDING: [Phase.LANDED, Phase.LANDED, Phase.FAILED, Phase.UNCHANGED],
}


@settings(max_examples=60)
@given(st.randoms(use_true_random=True), st.integers(1, 3), st.booleans())
def test_a_run_keeps_its_limits_and_does_all_that_it_can(random, parallel, retry):
    tasks, policy, started = {}, Policy(parallel, retry), []
    for name in "abcdefgh":
        after = tuple(one for one in tasks if random.random() < 0.2)
        may_have_run = all(tasks[one].has_succeeded for one in after) and random.random() < 0.4
        earlier = [Phase.CUT_SHORT, Phase.FAILED, Phase.UNCHANGED, Phase.LANDED]
        phase = random.choice(earlier) if may_have_run else Phase.NEW
        tasks[name] = Standing(after, random.random() < 0.3, phase, may_have_run, 0, may_have_run)
    before = dict(tasks)
    while (step := task_plan.next_step(tasks, policy)) or task_plan.must_wait(tasks):
        action, name = step or (
            None,
            random.choice([n for n in tasks if tasks[n].phase in ENDINGS]),
        )
        if action in (Action.START, Action.GO_ON):
            assert all(tasks[one].has_succeeded for one in tasks[name].after)
            started.append(name)
            change = {"phase": Phase.WORKING, "can_close": False, "is_left_over": False}
        elif action is Action.LAND:
            change = {"phase": Phase.LANDING}
        elif action is Action.CLOSE:
            assert tasks[name].has_succeeded
            change = {"can_close": False}
        else:
            change = {"phase": random.choice(ENDINGS[tasks[name].phase]), "can_close": True}
        tasks[name] = tasks[name]._replace(**change)
        phases = [task.phase for task in tasks.values()]
        assert phases.count(Phase.LANDING) <= 1
        assert sum(map(phases.count, (Phase.WORKING, Phase.READY, Phase.LANDING))) <= parallel
    assert len(started) == len(set(started))
    for name, (state, blocker) in task_plan.states_of(tasks, policy).items():
        task, was = tasks[name], before[name]
        is_due = was.phase in (Phase.NEW, Phase.CUT_SHORT) or (retry and not was.has_succeeded)
        assert (name in started) == (is_due and all(tasks[one].has_succeeded for one in task.after))
        assert not (task.has_succeeded and task.can_close)
        assert state != "running"
        assert (state == "blocked") == (blocker in task.after)


@pytest.mark.parametrize(
    ("endings", "is_outage"),
    [
        (["api_error"] * 3, True),
        (["api_error", None, "api_error", "api_error"], False),
        ([None, "auth"], True),
        (["usage_limit"], True),
        (["check_failed"] * 3, False),
    ],
)
def test_an_outage(endings, is_outage):
    assert task_plan.is_outage(endings) == is_outage


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("BLOCKED: which port?", "which port?"),
        ("\n## **Blocked**: no key", "no key"),
        ("`BLOCKED:`", ""),
        ("Done. The route returns BLOCKED: for bots.", None),
        ("Blocked requests are now logged.", None),
    ],
)
def test_only_an_answers_opening_says_that_it_is_blocked(answer, reason):
    assert task_plan.why_blocked(answer) == reason
