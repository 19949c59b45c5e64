"""The whole text that an invocation is sent."""

import os

from bridge.prompts import fill
from bridge.rules.digest import MAX_CHARS, MAX_LINES
from bridge.store.files import read_text
from bridge.store.layout import HandleFiles
from bridge.store.reader import Reader
from bridge.store.rows import Generation, Handle, Turn
from bridge.store.templates import template

_QUOTED_BYTES = 20_000


def turn_prompt(ledger: Reader, handle: Handle, generation: Generation, turn: Turn) -> str:
    project = ledger.project
    files = HandleFiles(project, handle)
    prompt = read_text(files.prompt(turn.number))
    if os.path.exists(postscript := files.postscript(turn.number)):
        prompt += f"\n\n{read_text(postscript)}"
    if turn.may_have_acted:
        prompt = fill(template(project, "interrupted"), prompt=prompt)
    if turn.replaces:
        earlier = read_text(files.prompt(turn.replaces), _QUOTED_BYTES)
        prompt = f"{fill(template(project, 'cut-short'), prompt=earlier)}\n\n{prompt}"
    has_history = generation.resumable or generation.fork_of is not None
    predecessor = None if has_history else ledger.predecessor(generation)
    parts = [fill(template(project, "reread"))] if has_history or predecessor else []
    if predecessor and predecessor.digest:
        handoff = fill(template(project, "handoff"), digest=predecessor.digest)
        # An edited template may have lost the digest's place.
        parts += [handoff] if predecessor.digest in handoff else [handoff, predecessor.digest]
    return "\n\n".join(filter(None, [*parts, *handle.notes, prompt]))


def digest_prompt(ledger: Reader, generation: Generation) -> str:
    draft = generation.digest or ""
    return fill(
        template(ledger.project, "digest-shorter" if draft else "digest-request"),
        max_lines=MAX_LINES,
        max_chars=MAX_CHARS,
        lines=len(draft.splitlines()),
        chars=len(draft),
    )
