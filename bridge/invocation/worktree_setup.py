"""Getting a worktree ready for a turn, which includes running each `worktree_setup` once."""

import os
from contextlib import suppress
from pathlib import Path

from bridge.git import errors, worktree_notes, worktrees
from bridge.invocation.jobs import AnyJob, TurnJob, needs_setup
from bridge.lifecycle import turns
from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.model.hints import advise
from bridge.model.states import ProcessKind
from bridge.store.layout import process_files
from bridge.store.reader import Reader
from bridge.supervision import shell_command
from bridge.supervision.finish import record_end
from bridge.supervision.start import Program
from bridge.supervision.watch import Supervised
from bridge.tracking.own_worktrees import catch_up_with_source
from bridge.tracking.repositories import project_site, worktree_path


def prepare_worktree(ledger: Reader, job: AnyJob) -> Program | Fault | None:
    """Repair the worktree's links. Return the `worktree_setup` command if it has still to run."""
    handle, project = job.handle, ledger.project
    assert handle.worktree
    command = handle.settings.worktree_setup
    is_due = isinstance(job, TurnJob) and needs_setup(handle, job.turn)
    try:
        site = project_site(project, handle, os.environ)
        path = worktree_path(project, handle.worktree)
        catch_up_with_source(ledger, handle, os.environ)
        folder = worktrees.site_of(site, path).folder
        if is_due and command:
            worktree_notes.begin_setup(site, path)
    except errors.GitError as error:
        hint = advise("run {}, and spawn it again", ["close", handle.name, "--force"])
        return Fault(ErrorCode.LAUNCH_FAILED, f"its worktree can't be used: {error}", hint=hint)
    if not (is_due and command and isinstance(job, TurnJob)):
        return None
    kind, allowed_s = ProcessKind.WORKTREE_SETUP, handle.profile.timeout or handle.settings.timeout
    return shell_command.prepare(ledger, handle, job.turn.number, kind, command, folder, allowed_s)


class SupervisedSetup(Supervised):
    """A run of `worktree_setup`. Its turn stays queued meanwhile, and fails if the command does."""

    def settle(self, watched: bool) -> None:
        outcome = shell_command.collect(self.ledger, self.process)
        self._note_output()
        with self.ledger.write() as tx:
            if (process := record_end(tx, self.process)) is None:
                return
            handle, turn = tx.handle(process.handle_id), tx.turn(process.handle_id, process.turn)
            if process.abort == ErrorCode.STOPPED:
                # A stop that met a full disk has not ended the turn.
                if not turn.state.ended and os.path.exists(process_files(tx, process).stopped):
                    turns.end(tx, turn, Fault(ErrorCode.STOPPED, "it was stopped while queued"))
            elif outcome.exit_code == 0 and not process.abort:
                # The setting may have changed while the command ran.
                command = Path(process_files(tx, process).stdin).read_bytes()
                tx.update(handle, set_up_with=os.fsdecode(command))
            elif not turn.state.ended:
                message = f"worktree_setup failed: {outcome.describe(process)}"
                hint = advise("correct the setting, then run {}", ["retry", handle.name])
                turns.end(tx, turn, Fault(ErrorCode.LAUNCH_FAILED, message, hint=hint))

    def _note_output(self) -> None:
        """Record what the command wrote. If git fails, its output counts as unmerged work."""
        project, handle = self.ledger.project, self.ledger.handle(self.process.handle_id)
        if handle.worktree:
            with suppress(errors.GitError, OSError):
                site = project_site(project, handle, os.environ)
                worktree_notes.end_setup(site, worktree_path(project, handle.worktree))
