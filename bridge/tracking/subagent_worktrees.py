"""Find the worktrees that Claude Code made for a handle's subagents with `isolation: "worktree"`.

It puts them in the main checkout, outside the handle's worktree, and the bridge never removes one.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from bridge.claude.transcript.entries import find_transcript, subagent_transcripts
from bridge.git import errors
from bridge.git.command import Git
from bridge.git.locate import Site, common_folder, find_root
from bridge.git.snapshot_store import entries
from bridge.store.project import Project
from bridge.store.reader import Reader
from bridge.store.rows import Handle
from bridge.tracking.repositories import worktree_path


def subagents_folder(project: Project) -> str:
    common = common_folder(find_root(project.root) or project.root)
    return os.path.join(os.path.dirname(common), ".claude", "worktrees")


def with_unmerged_work(ledger: Reader, handle: Handle, env: Mapping[str, str]) -> list[str]:
    """Return those with uncommitted changes, or commits that project and worker both lack."""
    project, folder = ledger.project, subagents_folder(ledger.project)
    names = [name for name in entries(folder) if name.startswith("agent-")]
    if not (handle.worktree and names):
        return []
    own = tuple(_subagents_of(ledger, handle))
    # Some versions name the worktree after only the start of the subagent's id.
    paths = [
        os.path.join(folder, name) for name in names if any(one.startswith(name) for one in own)
    ]
    others = (project.root, worktree_path(project, handle.worktree))
    return [path for path in paths if _has_work(Site(path, project.snapshots, env), others)]


def _subagents_of(ledger: Reader, handle: Handle) -> list[str]:
    invocations = ledger.invocations(handle.id)
    sessions = {(one.claude_home, one.session_id) for one in invocations}
    transcripts = filter(None, (find_transcript(*session) for session in sessions))
    return [Path(path).stem for one in transcripts for path in subagent_transcripts(one, since=0)]


def _has_work(site: Site, others: tuple[str, ...]) -> bool:
    try:
        git = Git(site)
        if git.run("status", "--porcelain", "--untracked-files=normal"):
            return True
        head = git.line("rev-parse", "HEAD")
        return all(git.line("-C", other, "rev-list", "-1", head, "^HEAD", "--") for other in others)
    except errors.GitError:
        return True
