"""Finding the turn that a reference such as `critic` or `critic#2` names."""

from bridge.model import parsing
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput
from bridge.model.hints import to_run
from bridge.store.reader import Reader
from bridge.store.rows import Turn


def find_turn(ledger: Reader, reference: str) -> Turn:
    name, number = parsing.turn_reference(reference)
    newest = ledger.newest_turn(ledger.named_handle(name).id)
    turn = newest if number is None else ledger.find_turn(name, number)
    if turn is None:
        message = f"{name} has no turn {number}; its newest is {newest.number}"
        raise InvalidInput(ErrorCode.UNKNOWN_TURN, message, to_run("result", name))
    return turn
