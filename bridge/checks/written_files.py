"""Finds the files that a check wrote. In a worktree, they are saved and put back."""

import json
import os
from contextlib import suppress
from typing import NamedTuple

from bridge.git import changes, errors
from bridge.git.locate import Site
from bridge.git.put_back import Written, put_back, snapshot_worktree
from bridge.git.snapshot_store import load
from bridge.git.snapshots import snapshot
from bridge.model.codes import WarningCode
from bridge.model.endings import TurnWarning
from bridge.store.files import read_text, write_new
from bridge.store.layout import HandleFiles
from bridge.store.project import Project
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Process
from bridge.tracking.repositories import project_site, tree_site, working_tree_of, worktree_path
from bridge.util.text import one_line


class Files(NamedTuple):
    """What is known of a worker's files at the end of a run."""

    tested_tree: str | None = None
    after: str | None = None
    warnings: tuple[TurnWarning, ...] = ()


def snapshot_before(project: Project, handle: Handle) -> tuple[str | None, list[TurnWarning]]:
    """Snapshot the files that a run is about to test. Outside git there is no snapshot."""
    try:
        if handle.worktree:
            path = worktree_path(project, handle.worktree)
            return snapshot_worktree(project_site(project, handle, os.environ), path), []
        site = _own_site(project, handle) if handle.settings.track_changes else None
        return (snapshot(site) if site else None), []
    except (errors.GitError, OSError) as error:
        return None, list(_unknown(error)) if handle.worktree else []


def deal_with(ledger: Reader, handle: Handle, process: Process) -> Files:
    """Find what the ended run wrote, and put it back if the handle has a worktree."""
    project, before = ledger.project, handle.before_check
    if before is None:
        return Files()
    try:
        tested = load(project.snapshots, before).tree
        if handle.worktree:
            return Files(tested, *_put_back(ledger, handle, process, before))
        if (site := _own_site(project, handle)) is None:
            return Files()
        after = snapshot(site)
        paths = [one.path for one in changes.changes(site, before, after)]
    except (errors.GitError, OSError) as error:
        return Files(warnings=_unknown(error))
    message = f"these files changed during the check, and stay as they are: {errors.listed(paths)}"
    return Files(tested, after, (TurnWarning(WarningCode.CHECK_WROTE, message),) if paths else ())


def saved_outside_turn(ledger: Reader, handle: Handle) -> str | None:
    """Return the folder of what the newest run wrote, unless a turn's warning has named it."""
    last = ledger.fresh(handle).last_check
    if last and last not in ledger.newest_turn(handle.id).checks:
        with suppress(FileNotFoundError):
            note = read_text(_note_of(ledger.project, handle, last.folder))
            folder = Written(*json.loads(note)).saved_in
            return folder if os.path.isdir(folder) else None
    return None


def are_same(project: Project, earlier: str | None, later: str | None) -> bool:
    """True if two snapshots are known to hold the same files."""
    if earlier and later:
        with suppress(errors.GitError, OSError):
            old, new = load(project.snapshots, earlier), load(project.snapshots, later)
            return (old.tree, old.skipped, old.submodules) == (
                new.tree,
                new.skipped,
                new.submodules,
            )
    return False


def _put_back(
    ledger: Reader, handle: Handle, process: Process, before: str
) -> tuple[str, tuple[TurnWarning, ...]]:
    assert handle.worktree
    # The note outlives a crash, after which the files are back already and nothing seems written.
    note = _note_of(ledger.project, handle, process.folder)

    def may_write(written: Written) -> bool:
        # If another process has settled the run, the changes may be the worker's next ones.
        if ledger.fresh(process).ended_at is not None:
            return False
        if written.put_back or not os.path.exists(note):
            write_new(note, json.dumps(written).encode())
        return True

    site = project_site(ledger.project, handle, os.environ)
    after = put_back(site, worktree_path(ledger.project, handle.worktree), before, may_write)
    if not os.path.exists(note):
        return after, ()
    written = Written(*json.loads(read_text(note)))
    parts = []
    if written.put_back:
        parts.append(f"what the check wrote was put back: {errors.listed(written.put_back)}")
    if os.path.isdir(written.saved_in):
        parts.append(f"its versions are in {written.saved_in}")
    if written.kept:
        parts.append(f"what the check wrote can't be put back in {errors.listed(written.kept)}")
    return after, (TurnWarning(WarningCode.CHECK_WROTE, "; ".join(parts)),)


def _note_of(project: Project, handle: Handle, folder: str) -> str:
    return os.path.join(HandleFiles(project, handle).folder, folder, "written.json")


def _own_site(project: Project, handle: Handle) -> Site | None:
    if (tree := working_tree_of(project, handle)) is None:
        return None
    site = tree_site(project, handle, tree, os.environ)
    return site._replace(timeout_s=handle.settings.track_timeout)


def _unknown(error: Exception) -> tuple[TurnWarning, ...]:
    message = f"whatever the check wrote is unknown, and stays: {one_line(str(error), 300)}"
    return (TurnWarning(WarningCode.CHANGES_UNKNOWN, message),)
