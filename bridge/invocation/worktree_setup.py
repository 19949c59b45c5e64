"""Running the `worktree_setup` command before a worktree's first turn."""

import os

from bridge.git import errors, worktrees
from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.model.hints import advise
from bridge.rules.masking import mask, secret_variables
from bridge.store.files import write_new
from bridge.store.layout import HandleFiles
from bridge.store.project import PROJECT_VARIABLE
from bridge.store.reader import Reader
from bridge.store.rows import Handle
from bridge.system import shell
from bridge.tracking.repositories import project_site, worktree_path


def set_up(ledger: Reader, handle: Handle) -> Fault | None:
    """Before a launch: the worktree's links are mended, and `worktree_setup` has run once."""
    assert handle.worktree
    project, command = ledger.project, handle.settings.worktree_setup
    try:
        site = project_site(project, handle, os.environ)
        folder = worktrees.site_of(site, worktree_path(project, handle.worktree)).folder
    except errors.GitError as error:
        hint = advise("run {}, and spawn it again", ["close", handle.name, "--force"])
        return Fault(ErrorCode.LAUNCH_FAILED, f"its worktree can't be used: {error}", hint=hint)
    done = HandleFiles(project, handle).set_up
    if command and not os.path.exists(done):
        env = {**os.environ, PROJECT_VARIABLE: project.root}
        limit = handle.profile.timeout or handle.settings.timeout
        if trouble := shell.run(
            command, folder, env, limit, wanted=lambda: ledger.has_work(handle.id)
        ):
            hint = advise("correct the setting, then run {}", ["retry", handle.name])
            said = mask(trouble, secret_variables(env))
            return Fault(ErrorCode.LAUNCH_FAILED, f"worktree_setup failed: {said}", hint=hint)
    write_new(done, b"")
    return None
