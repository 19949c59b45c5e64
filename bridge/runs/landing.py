"""Lands a task: merges the branch into its worktree, checks the result, and commits that tree.

A landing has no stored progress. Each attempt looks at the worktree afresh and takes the first step
that is still missing, so an attempt may be killed anywhere. Only the call that has started a check
knows the tree that it tests, and commits that tree without looking again.
"""

import os
from typing import NamedTuple

from bridge.api.changes.merge import request_to_resolve
from bridge.api.handles.close import close_now
from bridge.checks import foreground, protect
from bridge.checks.failures import failure_of
from bridge.git import branch, catch_up, errors
from bridge.git.catch_up import CaughtUp
from bridge.git.command import Git
from bridge.git.find_secrets import find_secrets
from bridge.git.locate import find_root
from bridge.git.snapshot_store import is_stored, load
from bridge.git.snapshots import store_snapshot
from bridge.lifecycle.publishing import known_secrets
from bridge.model import events
from bridge.model.checks import CheckRun, Failure
from bridge.model.codes import ErrorCode
from bridge.model.errors import Refused
from bridge.model.hints import advise, to_run
from bridge.prompts import built_in, fill
from bridge.rules.masking import mask, secret_variables
from bridge.runs import workers
from bridge.runs.context import Context
from bridge.runs.run_branch import RunBranch
from bridge.runs.task_file import Task
from bridge.store.rows import Handle
from bridge.tracking.closing import in_use
from bridge.tracking.repositories import worktree_path


class _Attempt(NamedTuple):
    """A merge for which this call has started the check."""

    turn_id: int
    tip: str
    merged: CaughtUp


class Landing:
    def __init__(self, context: Context, run_branch: RunBranch) -> None:
        self._context, self._ledger, self._branch = context, context.ledger, run_branch
        self._last_attempt: _Attempt | None = None

    def advance(self, task: Task, handle: Handle) -> None:
        """Commit a ready task, start its check, send it back, or find it unchanged."""
        tip = self._branch.tip()
        if task.handle in self._branch.landed:
            return
        handle = workers.with_edited_options(self._context, task, handle)
        turn = self._ledger.last_ended(handle.id)
        assert turn
        last, self._last_attempt = self._last_attempt, None
        tested = last.merged if last and (last.turn_id, last.tip) == (turn.id, tip) else None
        if tested and tested.is_exact and self._has_passed(handle, tested):
            self._commit(task, handle, tested, tip)
            return
        merged = self._merge(handle, tip)
        if isinstance(merged, Failure):
            workers.send_back(self._context, handle, merged)
        elif merged.is_empty:
            with self._ledger.write() as tx:
                workers.update_record(tx, handle, unchanged_after=turn.number)
        elif failure := protect.failure_of_files(self._ledger.project, handle, self._env):
            self._send_back_merged(handle, failure)
        elif failure := self._secret_in(handle, merged, tip):
            workers.send_back(self._context, handle, failure)
        elif self._has_passed(handle, merged):
            self._commit(task, handle, merged, tip)
        elif failure := self._failed_check(handle, merged):
            self._send_back_merged(handle, failure)
        elif tested:  # to start it again might never end
            raise self._no_verdict(handle)
        else:
            self._start_check(task, handle, merged)
            self._last_attempt = _Attempt(turn.id, tip, merged)

    def bring_up_to_date(self, handle: Handle, tip: str) -> None:
        """Give a task that is tried again the branch's new commits, which may be what it lacked."""
        saved = catch_up.catch_up_if_clean(self._context.site, self._path(handle), tip)
        self._context.tell_saved(handle.name, saved)

    def close(self, handle: Handle) -> None:
        """Close a task that has succeeded. Whatever its commit lacks is saved."""
        context = self._context
        if commit := self._branch.landed.get(handle.name):
            self._record(handle, commit)
            if handle.worktree and os.path.isdir(self._path(handle)):
                catch_up.mark_committed(context.site, self._path(handle), commit)
        if message := in_use(self._ledger, handle):
            raise Refused(ErrorCode.FOLDER_IN_USE, message, to_run("close", handle.name))
        for saved in close_now(context.caller, self._ledger, [handle], force=True).saved:
            context.tell_saved(handle.name, saved)

    @property
    def _env(self) -> dict[str, str]:
        return dict(self._context.caller.env)

    def _path(self, handle: Handle) -> str:
        assert handle.worktree
        return worktree_path(self._ledger.project, handle.worktree)

    def _from_the_top(self, folder: str) -> str:
        return os.path.relpath(folder, find_root(self._ledger.project.root))

    def _merge(self, handle: Handle, tip: str) -> CaughtUp | Failure:
        try:
            merged = catch_up.catch_up(self._context.site, self._path(handle), tip)
        except errors.Incomplete as error:
            return Failure(ErrorCode.INCOMPLETE, f"its work can't be committed whole: {error}")
        except errors.Gone as error:
            close, retry = ["close", handle.name, "--force"], [*self._context.again, "--retry"]
            hint = advise("run {}, then {} to start it afresh", close, retry)
            raise Refused(ErrorCode.NO_WORKTREE, str(error), hint) from None
        except errors.Unresolved as left:
            return self._conflict(handle, left.paths)
        self._context.tell_saved(handle.name, merged.saved)
        return self._conflict(handle, merged.conflicts) if merged.conflicts else merged

    def _conflict(self, handle: Handle, paths: list[str]) -> Failure:
        message = f"its work conflicts with {self._context.file.branch} in {errors.listed(paths)}"
        parts = request_to_resolve(self._ledger, handle, paths), fill(built_in("task-conflicts"))
        return Failure(ErrorCode.CONFLICT, message, "\n\n".join(parts))

    def _as_checked(self, handle: Handle) -> Handle:
        """Return the handle with the run's check and folder, whatever its own are."""
        file = self._context.file
        folder = os.path.join(self._path(handle), self._from_the_top(file.defaults["cwd"]))
        profile = handle.profile._replace(
            check=file.check or handle.profile.check, cwd=os.path.normpath(folder)
        )
        return handle._replace(profile=profile)

    def _has_passed(self, handle: Handle, merged: CaughtUp) -> bool:
        """A turn's own check counts only if it saw nothing but what the commit will have."""
        checked, last = self._as_checked(handle), handle.last_check
        if not checked.profile.check:
            return True
        is_like_a_checkout = checked.profile.cwd == handle.profile.cwd and not merged.extras
        if last is None or (last.is_of_a_turn and not is_like_a_checkout):
            return False
        return last.passed and self._is_current(handle, last, merged)

    def _start_check(self, task: Task, handle: Handle, merged: CaughtUp) -> None:
        context, before = self._context, None
        if merged.extras:
            with self._ledger.write() as tx:  # that pass may have depended on these files
                tx.update(handle, last_check=None)
            path, cwd = self._path(handle), self._from_the_top(task.options["cwd"])
            saved = catch_up.remove_extras(context.site, path, merged.extras, cwd)
            context.tell_saved(handle.name, saved)
        else:
            before = store_snapshot(Git(context.site), merged.on_disk)
        foreground.start(self._ledger, self._as_checked(handle), self._env, before)

    def _failed_check(self, handle: Handle, merged: CaughtUp) -> Failure | None:
        """Describe how a landing's check has failed on these files, whichever call started it."""
        run = handle.last_check
        if run is None or run.is_of_a_turn or run.cut_short or run.killed:
            return None
        is_current = self._is_current(handle, run, merged)
        return failure_of(self._ledger.project, handle, run) if is_current else None

    def _is_current(self, handle: Handle, run: CheckRun, merged: CaughtUp) -> bool:
        """True if the run was of the present command, on the present files, large ones included."""
        store, now = self._ledger.project.snapshots, merged.on_disk
        if (run.command, run.tree) != (self._as_checked(handle).profile.check, now.tree):
            return False
        if not (run.after and is_stored(store, run.after)):
            return False
        return load(store, run.after).skipped == now.skipped

    def _no_verdict(self, handle: Handle) -> Refused:
        """Return the error for a check that has said nothing about the work."""
        run, again = handle.last_check, self._context.again
        if run and (run.cut_short or run.killed):
            message = f"the check of its landing {run.ending}"
            return Refused(ErrorCode.STOPPED, message, to_run(*again))
        message = "its files are no longer those that the check has tested"
        return Refused(ErrorCode.IN_THE_WAY, message, to_run(*again, "--retry"))

    def _send_back_merged(self, handle: Handle, failure: Failure) -> None:
        request = failure.request and f"{fill(built_in('task-merged'))}\n\n{failure.request}"
        message = f"on the tree that it would commit, {failure.message}"
        workers.send_back(self._context, handle, failure._replace(message=message, request=request))

    def _commit(self, task: Task, handle: Handle, merged: CaughtUp, tip: str) -> None:
        if not self._ledger.has_queue(handle.id):  # someone may have just sent it a turn
            self._branch.add(task, merged.tree, tip)
            if commit := self._branch.landed.get(handle.name):
                self._record(handle, commit)

    def _secret_in(self, handle: Handle, merged: CaughtUp, tip: str) -> Failure | None:
        values = [*secret_variables(self._env), *known_secrets(handle)]
        secrets = {
            os.fsencode(one): "the value of a secret variable"
            for one in values
            if isinstance(one, str)
        }
        found = find_secrets(self._context.site, self._path(handle), merged.written, tip, secrets)
        if not found:
            return None
        what = " and ".join(sorted(set(found.values())))
        words = "remove it from its worktree, or let the worker do so; then run {}"
        hint = advise(words, [*self._context.again, "--retry"])
        message = f"its commit would publish {what}, in {errors.listed(found)}"
        return Failure(ErrorCode.SECRET_FOUND, mask(message, values), hint=hint)

    def _record(self, handle: Handle, commit: str) -> None:
        record = self._ledger.fresh(handle).task
        if record and record.commit:
            return
        changes = tuple(branch.changes_of(Git(self._context.site), commit))
        with self._ledger.write() as tx:
            workers.update_record(tx, handle, commit=commit, changes=changes)
            tx.log(handle.id, events.Landed(self._context.file.branch, commit))
