"""Masks all that leaves the private folder: reports, digests and events for `notify`.

The ledger's folder keeps the originals, which is where `result` and a successor get them.
"""

import os
from collections.abc import Sequence

from bridge.claude.config.settings_files import layers_of
from bridge.claude.transcript.entries import field
from bridge.model import events
from bridge.model.codes import ErrorCode
from bridge.model.results import TurnResult
from bridge.model.tool_calls import outline
from bridge.rules.masking import Secret, mask, mask_answer, mask_input, secret_variables
from bridge.store.reader import Reader
from bridge.store.rows import Event, Handle
from bridge.util.atomic_write import write_whole
from bridge.util.json_output import json_line

# The messages of these errors quote the worker's commands, or the prompt.
_QUOTING = (ErrorCode.LOOP, ErrorCode.BLOCKED)


def known_secrets(handle: Handle) -> list[Secret]:
    """Return the secrets of the handle, of this process, and of Claude Code's settings files."""
    return handle.secrets(os.environ, secrets_in_settings(handle))


def secrets_in_settings(handle: Handle) -> list[str]:
    layers = layers_of(handle.profile, os.environ)
    return [one for layer in layers for one in secret_variables(field(layer, dict, "env"))]


def publish_result(path: str, result: TurnResult, secrets: Sequence[Secret]) -> None:
    """Write a turn's report, which only its owner can read."""
    error = result.error and result.error._replace(
        message=mask(result.error.message, secrets), hint=mask(result.error.hint, secrets)
    )
    masked = result._replace(
        result=mask_answer(result.result, secrets),
        data=mask_answer(result.data, secrets),
        error=error,
        warnings=[one._replace(message=mask(one.message, secrets)) for one in result.warnings],
        denied=[one._replace(input=mask_input(one.input, secrets)) for one in result.denied],
    )
    write_whole(path, json_line(masked))


def publish_text(path: str, text: str, secrets: Sequence[Secret]) -> None:
    """Write a digest or a written report, which only its owner can read."""
    write_whole(path, mask_answer(text, secrets).encode())


def notification_text(ledger: Reader, handle: Handle, row: Event) -> str:
    """Describe an event for `notify`. That may post it to a chat, so it quotes no tool call."""
    event = None if row.data is None else events.from_stored(row.kind, row.data)
    if isinstance(event, events.Approval):
        request = ledger.find_request(handle.id, event.request)
        event = events.Approval(event.request, outline(request.call) if request else "a tool")
    elif isinstance(event, events.Looping):
        event = events.Looping("the same calls", event.rounds)
    elif isinstance(event, events.Failed) and event.code in _QUOTING:
        event = events.Failed(event.code, ErrorCode(event.code).meaning)
    if event is None or not row.turn:
        text = row.words(handle.name)
    else:
        text = event.words(f"{handle.name}#{row.turn}")
    return mask(text, known_secrets(handle))
