"""The elevation triggers that have fired."""

from bridge.phanes.batch.plan import Tier
from bridge.phanes.batch.state import State

MEANINGS = {
    "a": "security, credentials or money",
    "b": "cross-module or ambiguous",
    "c": "it has failed a Reflect loop",
    "d": "larger than estimated",
}


def fired(state: State) -> list[tuple[str, str]]:
    """Each trigger, as a step and a letter: those that we raise, and the orchestrator's."""
    shrunk = bool(state.resized and state.resized.asked < state.opened.size)
    raised = []
    for progress in state.steps:
        holds = {
            "a": progress.step.security,
            "b": progress.step.tier is Tier.T3,
            # The first fix_required starts a loop; the second is that loop's failure.
            "c": progress.loops > 1,
            "d": shrunk and progress is state.steps[0],
        }
        raised += [(progress.step.id, letter) for letter in MEANINGS if holds[letter]]
    raised += [(one.step, one.letter) for one in state.dispositions]
    return list(dict.fromkeys(raised))


def undisposed(state: State) -> list[tuple[str, str]]:
    disposed = {(one.step, one.letter) for one in state.dispositions}
    return [trigger for trigger in fired(state) if trigger not in disposed]
