"""The notes that tell a worker beforehand of its check and its protected files."""

import os
from collections.abc import Iterator

from bridge.checks.verdict import command_of
from bridge.prompts import built_in, fill
from bridge.rules.masking import mask
from bridge.store.rows import Handle, Turn


def announcements(handle: Handle, turn: Turn) -> Iterator[str]:
    if command := command_of(handle, turn):
        yield fill(built_in("check"), command=mask(command, handle.secrets(os.environ)))
    if handle.profile.protect:
        yield fill(built_in("protect"), patterns="\n".join(handle.profile.protect))
