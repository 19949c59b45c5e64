"""No order of commands applies an unreviewed step, runs security twice or spends three elevations.

The machine keeps its own account of what the referee let through, and checks that, not its state.
"""

from collections import Counter
from contextlib import suppress
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from bridge import BridgeError, Effort
from bridge.phanes.batch import chains, closing, elevation, sizing
from bridge.phanes.batch.events import Began, Ended, Opened, Role
from bridge.phanes.batch.plan import Step, Tier
from bridge.phanes.batch.replay import replay

pytestmark = pytest.mark.long

IDS = "abc"
AGENTS = ["producer", "critic", "security"]
ids = st.sampled_from(IDS)
shapes = st.tuples(
    st.sampled_from([Tier.T1, Tier.T2, Tier.T2, Tier.T3]),
    st.sampled_from([False, False, True]),
    st.sampled_from([(), ("login",)]),
)


class Batch(RuleBasedStateMachine):
    @initialize(shapes=st.lists(shapes, min_size=3, max_size=3), size=st.integers(1, 3))
    def open(self, shapes, size):
        self.plan = {
            id: Step(id, "1", tier, files=[id], security=security, screens=screens)
            for id, (tier, security, screens) in zip(IDS, shapes, strict=True)
        }
        self.events = [Opened(list(self.plan.values()), size, Effort.MEDIUM)]
        self.numbers, self.flying = count(1), []
        self.passed, self.security_reviews, self.resizes = set(), Counter(), 0

    @property
    def state(self):
        return replay(self.events)

    @rule(role=st.sampled_from(Role), steps=st.lists(ids, min_size=1, unique=True))
    def begin_anything(self, role, steps):
        with suppress(BridgeError):
            self.begin(role, steps)

    @precondition(lambda self: chains.due(self.state))
    @rule(failing=st.sets(ids, max_size=1), at_once=st.integers(0, 3))
    def begin_what_is_due(self, failing, at_once):
        self.begin(*chains.due(self.state)[-1])
        if at_once:
            self.end(-1, True, failing)

    def begin(self, role, steps):
        steps = chains.check_turn(self.state, role, steps, None)
        for id in steps if role is not Role.SCOUT else ():
            beside = {t.role for t in self.flying if id in t.steps} - {Role.SCOUT}
            assert beside <= {Role.VISUAL, Role.VERIFIER} - {role}
            if role in (Role.EXECUTOR, Role.SECURITY):
                assert id in self.passed
            if role is Role.EXECUTOR:
                assert self.security_reviews[id] == self.plan[id].security
        self.flying.append(Began(role, steps, None, Effort.MEDIUM, next(self.numbers)))
        self.events.append(self.flying[-1])

    @precondition(lambda self: self.flying)
    @rule(which=st.integers(0, 5), reported=st.booleans(), failing=st.sets(ids))
    def end(self, which, reported, failing):
        turn = self.flying.pop(which % len(self.flying))
        judges = turn.role not in (Role.PRODUCER, Role.EXECUTOR, Role.SCOUT)
        verdicts = {id: id not in failing for id in turn.steps if judges}
        failed = min(failing, default=None) if turn.role is Role.EXECUTOR else None
        self.events.append(Ended(turn.turn_id, reported, verdicts, failed))
        for id in turn.steps if reported else ():
            self.security_reviews[id] += turn.role is Role.SECURITY
            if turn.role is Role.PRODUCER or verdicts.get(id) is False:
                self.passed.discard(id)
            elif turn.role is Role.CRITIC:
                self.passed.add(id)

    @rule(size=st.integers(1, 4), heavy=st.booleans())
    def resize(self, size, heavy):
        with suppress(BridgeError):
            self.events.append(sizing.renegotiate(self.state, size, "p", "r", False, heavy))
            self.resizes += 1

    @rule(
        step=ids, letter=st.sampled_from("abcd"), agent=st.sampled_from(AGENTS), warm=st.booleans()
    )
    def elevate(self, step, letter, agent, warm):
        with suppress(BridgeError):
            self.events.append(elevation.elevate(self.state, step, letter, agent, warm))

    @invariant()
    def the_limits_hold(self):
        state = self.state
        assert max(self.security_reviews.values(), default=0) <= 1
        assert sum(elevation.covers(state, [agent], [id]) for agent in AGENTS for id in IDS) <= 2
        assert self.resizes <= 1
        assert 1 <= state.size <= 3
        assert set(closing.receipt(state)["steps_completed"]) <= self.passed

    @invariant()
    def there_is_always_a_way_on(self):
        assert self.flying or chains.due(self.state) or not chains.unfinished(self.state)


TestBatch = Batch.TestCase
TestBatch.settings = settings(max_examples=60, stateful_step_count=50)
