"""The one place that overwrites or deletes a user's files.

A file is saved before it is replaced, unless another copy of it is known to exist. All the changes
of a command happen together, or not at all:

    with exclusive(store, deadline):
        files = UserFiles(store, "migrate")
        files.write(path, new_content, saved_as="agents/critic.md")
        saved = files.commit()
    return Result(saved=saved.tell() if saved else None)
"""

import os
import stat
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bridge.git import journal, untold
from bridge.git.errors import printable
from bridge.git.locate import has_file, is_folder, is_under, occupant, parents_of
from bridge.git.other_copies import with_other_copy
from bridge.git.snapshot_store import new_place
from bridge.git.stage_files import Rewrite
from bridge.util.atomic_write import write_whole


class Saved(NamedTuple):
    """Where a command has put the only copies of the files that it replaced."""

    folder: str
    paths: list[str]
    """The saved files and folders, relative to `folder`."""
    note: str

    def tell(self) -> str:
        """Return the folder for the command's result. Call this last, just before it returns.

        If the command dies without calling it, the next command tells the user instead.
        """
        untold.mark_told(self.note)
        return self.folder


class _Removal(NamedTuple):
    saved_as: str
    has_copy: bool
    checked_at_ns: int | None = None
    """When the other copy was compared. A file that was written later is saved after all."""


class UserFiles:
    """A set of writes and deletions, which `commit` makes. The caller must hold `exclusive`.

    `area` is `saved`, which `gc` clears by age, or `unmerged`, which it never clears. A command
    that commits more than once gives the same `place` each time.
    """

    def __init__(self, store: str, label: str, area: str = "saved", place: str = "") -> None:
        self._store = os.path.realpath(store)
        self.place = place or new_place(self._store, area, label)
        """The command's own folder. The saved files are in its `files`; a patch may go beside."""
        self._files = os.path.join(self.place, "files")
        self._removals: dict[str, _Removal] = {}
        self._discarded: list[tuple[str, str]] = []
        self._folders: list[tuple[str, int]] = []
        self._arrivals: list[tuple[str, str]] = []
        self._rewrites: list[Rewrite] = []

    def remove(self, path: str, saved_as: str) -> None:
        """Delete a file, a link or a folder, by moving it to the saved work."""
        self._removals[path] = _Removal(saved_as, has_copy=False)

    def discard(self, folder: str, trash: str) -> None:
        """Move a folder into `trash`, once `remove` has taken every only copy out of it."""
        self._discarded.append((folder, os.path.join(trash, str(len(self._discarded)))))

    def move_in(self, staged: str, path: str) -> None:
        """Move a folder from the staging folder to a path that is free, or that `remove` frees."""
        os.makedirs(os.path.dirname(path), exist_ok=True)
        self._arrivals.append((staged, path))

    def write(self, path: str, data: bytes, saved_as: str) -> None:
        """Give a file new content. It keeps its permissions, and its old content is saved."""
        draft = self._draft(path, data)
        if os.path.lexists(path):
            os.chmod(draft, stat.S_IMODE(os.stat(path).st_mode))
            self.remove(path, saved_as)

    def write_record(self, path: str, data: bytes | None) -> None:
        """Replace or delete one of the bridge's own records, in step with the user's files."""
        if os.path.lexists(path):
            self._removals[path] = _Removal(f"{untold.RECORD}{len(self._removals)}", has_copy=True)
        if data is not None:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            self._draft(path, data)

    def rewrite(
        self, rewrite: Rewrite, trees: Collection[str], merging: bool = False, under: str = ""
    ) -> None:
        """Put staged files in a working tree, and save those that they replace below `under`.

        A replaced file is not saved if one of the git `trees` has it. With `merging`, it is also
        not saved if the lines that those trees lack are all in its replacement.
        """
        git, staged = rewrite.side.git, rewrite.staged
        holders = {holder for path in rewrite.paths if (holder := occupant(git.root, path))}
        copied = with_other_copy(rewrite, holders, trees, merging)
        for holder in sorted(holders):
            if not is_under(os.path.dirname(holder), holders):
                saved_as = os.path.normpath(os.path.join(under, holder))
                removal = _Removal(saved_as, holder in copied, git.started_ns)
                self._removals[os.path.join(git.root, holder)] = removal
        arriving = [path for path in rewrite.paths if has_file(staged, path)]
        for folder in sorted(parents_of(arriving)):
            holder = occupant(git.root, folder)
            if holder is None or is_under(holder, holders):
                mode = rewrite.private_folders.get(folder, 0o777)
                self._folders.append((os.path.join(git.root, folder), mode | stat.S_IRWXU))
        for path in arriving:
            self._arrivals.append((os.path.join(staged, path), os.path.join(git.root, path)))
        self._rewrites.append(rewrite)

    def commit(self, last_step: Callable[[], None] = lambda: None) -> Saved | None:
        """Make all the changes. Return what was saved, which the command must tell the user.

        The changes stand only if `last_step` returns, so it can record them in the ledger.
        """
        moves = [(path, self._saved_path(one)) for path, one in self._removals.items()]
        note = untold.note_untold(self._store, self.place)
        plan = journal.Plan(moves + self._discarded, self._folders, self._arrivals)
        journal.apply_plan(self._store, plan, last_step)
        kept = [one.saved_as for one in self._removals.values() if not self._drop_spare(one)]
        for rewrite in self._rewrites:
            _tidy_folders(rewrite)
        if kept:
            return Saved(self._files, sorted(map(printable, kept)), note)
        for folder in (self._files, self.place):
            with suppress(OSError):
                os.rmdir(folder)
        if not os.path.exists(self.place):  # if a patch is there, the user has yet to hear of it
            os.unlink(note)
        return None

    def _draft(self, path: str, data: bytes) -> str:
        draft = os.path.join(journal.staging(self._store), f"draft-{len(self._arrivals)}")
        write_whole(draft, data, 0o666)
        self._arrivals.append((draft, path))
        return draft

    def _saved_path(self, removal: _Removal) -> str:
        return os.path.join(self._files, removal.saved_as)

    def _drop_spare(self, removal: _Removal) -> bool:
        """Delete a replaced file if it has another copy, and return whether it was deleted."""
        path, checked_at = self._saved_path(removal), removal.checked_at_ns
        if not removal.has_copy or (checked_at and os.lstat(path).st_mtime_ns > checked_at):
            return False
        os.unlink(path)
        for folder in Path(removal.saved_as).parents[:-1]:
            with suppress(OSError):
                os.rmdir(os.path.join(self._files, folder))
        return True


def _tidy_folders(rewrite: Rewrite) -> None:
    """Remove the folders that a rewrite emptied, and rename those that changed only in case."""
    git, folders = rewrite.side.git, sorted(parents_of(rewrite.paths))
    for folder in reversed(folders):
        if folder != git.prefix and occupant(git.root, folder) == folder:
            with suppress(OSError):
                os.rmdir(os.path.join(git.root, folder))
    for folder in folders:
        if occupant(rewrite.staged, folder) == folder:
            spelled = occupant(git.root, folder)
            if spelled and spelled != folder and is_folder(os.path.join(git.root, spelled)):
                os.rename(os.path.join(git.root, spelled), os.path.join(git.root, folder))
