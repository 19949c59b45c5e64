"""`map`: running each prompt on a worker of its own, a few dozen at a time."""

import os
import warnings
from collections.abc import Iterable, Mapping

from bridge.api.handles import close
from bridge.api.turns.request import Terms, Verb, prompt_text
from bridge.api.turns.submit import submit
from bridge.callers.caller import Caller
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput
from bridge.model.results import TurnResult
from bridge.model.states import TurnState

_WINDOW = 32  # each turn that waits for a slot has a process of its own


def clean_up(caller: Caller, handle_ids: set[int]) -> None:
    """Stop and close these handles. A handle with unmerged work stays open, with a warning."""
    if handle_ids:
        for message in close.clean_up(caller, set(handle_ids)):
            warnings.warn(message, stacklevel=3)


class Fanout:
    """The state of one `map`: its prompts, and the turns that it has spawned so far."""

    def __init__(
        self,
        caller: Caller,
        prompts: Iterable[object],
        options: Mapping[str, object],
        approvals: bool,
        spawned: set[int],
    ) -> None:
        """Check all the prompts before any is sent. Each new handle's id is added to `spawned`."""
        if isinstance(prompts, str | os.PathLike):
            raise InvalidInput(
                ErrorCode.BAD_PROMPT, "map was given one prompt", "give it a list of them"
            )
        self._caller, self._options = caller, {**options, "once": True}
        self._prompts = [prompt_text(caller, prompt) for prompt in prompts]
        self._own: set[int] = set()
        self._spawned = spawned
        self._terms = Terms(approvals, past_budget=True, on_spawn=self._note)
        self._prefix = f"map-{os.urandom(3).hex()}"  # so that a second run starts afresh
        self._turns: dict[str, TurnResult] = {}

    def top_up(self) -> list[str]:
        """Spawn workers while there is room, and return the turns still to be waited for."""
        running = [ref for ref, turn in self._turns.items() if not turn.state.ended]
        while len(running) < _WINDOW and len(self._turns) < len(self._prompts):
            at = len(self._turns)
            name, prompt = f"{self._prefix}-{at + 1}", self._prompts[at]
            turn = submit(self._caller, Verb.SPAWN, name, prompt, self._options, self._terms)
            self._turns[turn.ref] = turn._replace(state=TurnState.QUEUED)
            running.append(turn.ref)
        return running

    def take(self, ended: list[TurnResult]) -> None:
        self._turns |= {turn.ref: turn for turn in ended}

    def finish(self) -> list[TurnResult]:
        """Close every handle of this map, also the failed ones, and return the results in order."""
        clean_up(self._caller, self._own)
        return list(self._turns.values())

    def _note(self, handle_id: int) -> None:
        self._own.add(handle_id)
        self._spawned.add(handle_id)
