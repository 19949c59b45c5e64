"""Remembers what `claude` answered about a handle, so that a later launch need not ask again."""

import json
import os
from contextlib import suppress
from typing import Any, NamedTuple

from bridge.claude.config.read_file import read_object
from bridge.store.files import write_new


class Memo(NamedTuple):
    """One answer, which is valid while `fingerprint`, the checksum of its causes, is the same."""

    folder: str
    question: str
    fingerprint: int

    @property
    def _path(self) -> str:
        return os.path.join(self.folder, f"{self.question}.json")

    def answer(self) -> Any:
        """Return the stored answer, or None if there is no valid one."""
        stored = read_object(self._path)
        return stored.get("answer") if stored.get("fingerprint") == self.fingerprint else None

    def keep(self, answer: object) -> None:
        stored = {"fingerprint": self.fingerprint, "answer": answer}
        with suppress(OSError):  # Without the file, claude is merely asked again.
            write_new(self._path, json.dumps(stored).encode())
