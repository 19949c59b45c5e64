"""Lets a prompt such as `/audit src` run its skill, and keeps every other prompt as text.

Claude Code's own commands, such as `/clear` and `/model`, would change the session behind the
ledger's back, so they stay text too.
"""

import os
import re

from bridge.claude.launch.command import as_text
from bridge.claude.launch.preflight import Preflight
from bridge.invocation.jobs import Order
from bridge.prompts import fill
from bridge.store.files import read_text
from bridge.store.layout import HandleFiles
from bridge.store.project import Project
from bridge.store.rows import Handle
from bridge.store.templates import template


def standard_input(project: Project, handle: Handle, order: Order) -> bytes:
    """Return the bytes that `claude` reads as its prompt."""
    if order.turn is None or order.is_rework:
        return as_text(order.prompt)
    asked = read_text(HandleFiles(project, handle).prompt(order.turn))
    if not _names_a_skill(asked, order):
        return as_text(order.prompt)
    # A command must come first, and all that follows it becomes its arguments. So the reminder
    # that opens every resume is left out, while a handoff or a note is still sent.
    whole = order.prompt.removeprefix(fill(template(project, "reread"))).lstrip()
    command = asked.strip()
    return (whole if whole.startswith(command) else f"{command}\n\n{whole}").encode()


def _names_a_skill(prompt: str, order: Order) -> bool:
    named = re.match(r"\s*/([^\s/]+)(?!\S)", prompt)
    if not named or "--disable-slash-commands" in order.profile.flags:
        return False
    loaded = Preflight.of(order.profile, os.environ).ask()
    return loaded is not None and named[1] in loaded.skills
