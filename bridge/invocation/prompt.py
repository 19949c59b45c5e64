"""Builds the full prompt that is sent to `claude` for a turn or a digest."""

import os

from bridge.checks.announcements import announcements
from bridge.lifecycle.handoff import overflowed, started_from
from bridge.model.checks import Stage
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput
from bridge.prompts import built_in, fill
from bridge.rules.digest import MAX_CHARS, MAX_LINES
from bridge.rules.handoff import compose
from bridge.store.conversation import record_before
from bridge.store.files import read_text
from bridge.store.layout import HandleFiles
from bridge.store.reader import Reader
from bridge.store.rows import Generation, Handle, Turn
from bridge.store.templates import handoff_text, template
from bridge.tracking.repositories import worktree_path

_QUOTED_BYTES = 20_000
_MAX_PROMPT_BYTES = 9 * 1024 * 1024  # `claude` accepts at most 10 MB.


def turn_prompt(ledger: Reader, handle: Handle, generation: Generation, turn: Turn) -> str:
    """Return the caller's prompt with its attachments, the handoff and the bridge's notes."""
    project = ledger.project
    files = HandleFiles(project, handle)
    prompt = read_text(files.prompt(turn.number))
    if os.path.exists(postscript := files.postscript(turn.number)):
        prompt += f"\n\n{read_text(postscript)}"
    for attached in map(ledger.turn_by_id, turn.attached):
        prompt += f"\n\n{_quoted_answer(ledger, attached)}"
        if len(prompt.encode()) > _MAX_PROMPT_BYTES:  # before the next answer is read
            message = "with the attached answers, the prompt is too large; attach fewer of them"
            raise InvalidInput(ErrorCode.BAD_PROMPT, message, "")
    is_rework = turn.stage is Stage.REWORK
    if is_rework:
        rework = read_text(files.rework(turn.number))
        prompt = rework if generation.has_history else f"{prompt}\n\n{rework}"
    else:
        prompt = "\n\n".join([prompt, *announcements(handle, turn)])
    if handle.task and not is_rework:
        prompt += f"\n\n{fill(built_in('task'))}"
    if turn.may_have_acted:
        prompt = fill(template(project, "interrupted"), prompt=prompt)
    if turn.replaces and not is_rework:
        earlier = read_text(files.prompt(turn.replaces), _QUOTED_BYTES)
        prompt = f"{fill(template(project, 'cut-short'), prompt=earlier)}\n\n{prompt}"
    inherited = _handoff(ledger, handle, generation, turn, overflowed(ledger, turn, turn.error))
    reread = fill(template(project, "reread")) if generation.has_history or inherited else None
    return "\n\n".join(filter(None, [reread, inherited, *handle.notes, prompt]))


def has_shorter_handoff(ledger: Reader, handle: Handle, generation: Generation, turn: Turn) -> bool:
    """True if the turn's prompt would shrink, were it sent again after being found too long."""
    whole, short = (_handoff(ledger, handle, generation, turn, one) for one in (False, True))
    return len(short) < len(whole)


def _handoff(
    ledger: Reader, handle: Handle, generation: Generation, turn: Turn, short: bool
) -> str:
    """Return what a new session inherits. That is nothing if it begins a conversation."""
    if generation.has_history:
        return ""
    giver = started_from(ledger, handle, generation)
    if not (giver or handle.profile.from_):
        return ""
    parts = compose(giver and giver.digest, record_before(ledger, handle, turn), short)
    return parts and handoff_text(ledger.project, parts)


def _quoted_answer(ledger: Reader, turn: Turn) -> str:
    author = ledger.handle(turn.handle_id)
    answer = read_text(HandleFiles(ledger.project, author).answer(turn.number), _MAX_PROMPT_BYTES)
    quoted = fill(built_in("attached"), ref=f"{author.name}#{turn.number}", answer=answer)
    if not author.worktree:
        return quoted
    where = fill(built_in("attached-worktree"), path=worktree_path(ledger.project, author.worktree))
    return f"{quoted}\n\n{where}"


def digest_prompt(ledger: Reader, generation: Generation) -> str:
    """Return the request for a digest, or for a shorter one if the first was too long."""
    draft = generation.digest or ""
    return fill(
        template(ledger.project, "digest-shorter" if draft else "digest-request"),
        max_lines=MAX_LINES,
        max_chars=MAX_CHARS,
        lines=len(draft.splitlines()),
        chars=len(draft),
    )
