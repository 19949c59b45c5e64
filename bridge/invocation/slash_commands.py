"""Lets a prompt such as `/audit src` run its skill, and keeps every other prompt as text.

Claude Code's own commands, such as `/clear` and `/model`, would change the session behind the
ledger's back, so they stay text too.
"""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from bridge.claude.launch.command import as_text
from bridge.claude.launch.hook_protocol import MESSAGE_ROOM, fork_context, opening_settings
from bridge.claude.launch.hook_support import why_hooks_are_off
from bridge.claude.launch.preflight import Preflight
from bridge.invocation.jobs import Order
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput
from bridge.prompts import built_in, fill
from bridge.store.files import read_text, write_new
from bridge.store.layout import HandleFiles
from bridge.store.project import Project
from bridge.store.rows import Handle
from bridge.store.templates import template

_MAX_PARTS = 20


class Delivery(NamedTuple):
    """How a prompt reaches `claude`."""

    stdin: bytes
    settings: Sequence[dict[str, Any]] = ()


def delivery(project: Project, handle: Handle, order: Order) -> Delivery:
    """Return what `claude` reads as its prompt, and the settings that bring it the rest.

    All that follows a command becomes its arguments, which a skill may put in a shell command. So
    what the bridge adds, such as a handoff, goes through hooks instead.
    """
    if order.turn is None or order.is_rework:
        return Delivery(as_text(order.prompt))
    files = HandleFiles(project, handle)
    command = read_text(files.prompt(order.turn)).strip()
    if not _names_a_skill(command, order):
        return Delivery(as_text(order.prompt))
    whole = order.prompt.removeprefix(fill(template(project, "reread"))).strip()
    if whole == command:
        return Delivery(command.encode())
    if reason := why_hooks_are_off(order.profile, os.environ):
        raise _undeliverable(f"hooks are off: {reason}")
    parts = list(islice(_parts(whole), _MAX_PARTS + 1))
    if len(parts) > _MAX_PARTS:
        raise _undeliverable("that is too long")
    folder = os.path.dirname(files.invocation(order.folder).stdin)
    for_session, for_fork = [], []
    for number, part in enumerate(parts, 1):
        for_session.append(os.path.join(folder, f"context-{number}.txt"))
        for_fork.append(os.path.join(folder, f"context-{number}.json"))
        text = fill(built_in("beside-command"), n=number, of=len(parts), part=part)
        write_new(for_session[-1], text.encode())
        write_new(for_fork[-1], fork_context(text).encode())
    mark = os.path.join(folder, "delegated")
    return Delivery(command.encode(), [opening_settings(for_session, for_fork, mark)])


def _parts(text: str) -> Iterator[str]:
    """Split a text into pieces that each fit a hook's output, at a line's end where one is near."""
    while text:
        part = text.encode("utf-16-le")[: 2 * MESSAGE_ROOM].decode("utf-16-le", errors="ignore")
        if part != text:
            part = part[: part.rfind("\n", len(part) // 2) + 1] or part
        yield part
        text = text[len(part) :]


def _undeliverable(reason: str) -> InvalidInput:
    message = (
        f"this skill would run without its handoff, notes or attached answers ({reason}); "
        "send a prompt that is no skill first"
    )
    return InvalidInput(ErrorCode.BAD_PROMPT, message, "")


def _names_a_skill(prompt: str, order: Order) -> bool:
    named = re.match(r"\s*/([^\s/]+)(?!\S)", prompt)
    if not named or "--disable-slash-commands" in order.profile.flags:
        return False
    loaded = Preflight.of(order.profile, os.environ).ask()
    return loaded is not None and named[1] in loaded.skills
