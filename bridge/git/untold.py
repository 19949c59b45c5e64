"""Make sure that the user hears of each folder of saved work, even if its command is killed.

A command writes a note before it saves anything, and deletes the note once it has told the user.
The next command passes on the notes that are left.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from bridge.util.atomic_write import write_whole

RECORD = ".record-"
"""The start of the name under which one of the bridge's own records is set aside."""
_about_to_be_printed: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def note_untold(store: str, place: str) -> str:
    """Note a folder of saved work for `take_untold`, and return the file of that note."""
    note = os.path.join(store, "untold", os.path.basename(place))
    write_whole(note, os.fsencode(os.path.relpath(place, store)))
    return note


def mark_told(note: str) -> None:
    if (waiting := _about_to_be_printed.get()) is not None:
        waiting.append(note)
        return
    with suppress(FileNotFoundError):
        os.unlink(note)


@contextmanager
def told_after_printing() -> Iterator[None]:
    """Keep each note until the block, which prints the command's result, has ended well.

    An error that names a folder tells of it too.
    """
    notes: list[str] = []
    told: list[str] = []
    token = _about_to_be_printed.set(notes)
    try:
        yield
        told = notes
    except Exception as error:
        told = [note for note in notes if os.path.basename(note) in str(error)]
        raise
    finally:
        _about_to_be_printed.reset(token)
        for note in told:
            mark_told(note)


def take_untold(store: str) -> Iterator[str]:
    """Yield a sentence for each folder that an interrupted command saved, once.

    A note is deleted only when the caller, having told the user, asks for the next sentence.
    """
    folder = os.path.join(store, "untold")
    if not (os.path.isdir(folder) and os.listdir(folder)):
        return
    from bridge.git.errors import TooSlow, listed
    from bridge.git.journal import exclusive
    from bridge.git.snapshot_store import entries

    with suppress(TooSlow, OSError), exclusive(os.path.realpath(store), deadline=0):
        for name in entries(folder):
            with open(os.path.join(folder, name), "rb") as note:
                place = os.path.join(store, os.fsdecode(note.read()))
            # A name with a dot is a note's draft.
            if not name.startswith(".") and (files := _files_in(place)):
                yield (
                    "a command was interrupted, and files that it replaced are saved in "
                    f"{place}: {listed(files)}"
                )
            os.unlink(os.path.join(folder, name))


def _files_in(place: str) -> list[str]:
    return [
        os.path.relpath(os.path.join(at, name), place)
        for at, folders, files in os.walk(place)
        for name in (*files, *(one for one in folders if os.path.islink(os.path.join(at, one))))
        if not name.startswith(RECORD)
    ]
