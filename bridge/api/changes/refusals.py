"""The refusals that `undo` and `merge` share, each with its code and its hint."""

from collections.abc import Iterator
from contextlib import contextmanager

from bridge.callers.caller import Caller
from bridge.checks.foreground import run_outside_turn
from bridge.git import errors
from bridge.git.locate import find_root
from bridge.model.codes import ErrorCode
from bridge.model.errors import Refused
from bridge.model.hints import Hint, advise
from bridge.store.ledger import Ledger
from bridge.store.reader import Reader
from bridge.store.rows import Handle
from bridge.tracking.other_projects import turns_in_other_projects

# In a hint, `{}` is the same command again. The flag says whether it has `--force`.
_REFUSALS: dict[type[errors.GitError], tuple[ErrorCode, str, bool]] = {
    errors.InTheWay: (ErrorCode.IN_THE_WAY, "look at those files; {} saves them first", True),
    errors.NotCheckedOut: (
        ErrorCode.IN_THE_WAY,
        "check them out with `git sparse-checkout add`, then run {}",
        False,
    ),
    errors.SubmoduleNotCheckedOut: (
        ErrorCode.INCOMPLETE,
        "run `git submodule update --init`, then {}",
        False,
    ),
    errors.IgnoredFolder: (
        ErrorCode.IN_THE_WAY,
        "delete what has that name in the worktree, then run {}",
        False,
    ),
    errors.Incomplete: (
        ErrorCode.INCOMPLETE,
        "handle those yourself; {} leaves them as they are, and does the rest",
        True,
    ),
    errors.Untestable: (
        ErrorCode.INCOMPLETE,
        "move those out of the worktree; {} with --no-check merges the rest untested",
        True,
    ),
    errors.MissingFromLfs: (ErrorCode.INCOMPLETE, "run `git lfs fetch --all`, then {}", False),
    errors.UnknownAuthor: (
        ErrorCode.SHARED_CHANGES,
        "look at those files; {} saves them, and takes them back too",
        True,
    ),
    errors.ChangedMeanwhile: (ErrorCode.IN_THE_WAY, "run {} again, to test the new result", False),
    errors.OtherBranch: (
        ErrorCode.BRANCH_CHANGED,
        "finish that or switch back, or run {} to merge into the files that you have now",
        True,
    ),
}


@contextmanager
def explained(what: str, command: list[str]) -> Iterator[None]:
    """Turn a refusal of the git layer into one whose message starts with "can't `what`"."""
    try:
        yield
    except tuple(_REFUSALS) as refusal:
        code, words, forced = _REFUSALS[type(refusal)]
        hint = advise(words, [*command, "--force"] if forced else command)
        raise Refused(code, f"can't {what}: {refusal}", hint) from None


def hint_to_resolve(handle: Handle, merge: list[str]) -> Hint:
    """Return the hint that has the worker fix a conflict or a failed check which stopped a merge.

    `merge` is the refused command. If it has `--close`, the hinted command also merges.
    """
    resolve = ["merge", handle.name, "--resolve", "--wait", *merge[2:]]
    if "--close" in merge:
        return advise("run {} to have the worker fix it, and then merge", resolve)
    return advise("run {} to have the worker fix it, then {}", resolve, merge)


def check_not_under_test(ledger: Ledger, handle: Handle, command: list[str]) -> None:
    """Refuse while a merge's check runs, since what it writes is not yet told from the work."""
    if run_outside_turn(ledger, handle):
        message = f"the check of a merge is still running in the worktree of {handle.name}"
        hint = advise("run {}, then {}", ["stop", handle.name], command)
        raise Refused(ErrorCode.FOLDER_IN_USE, message, hint)


def check_unused(caller: Caller, ledger: Reader, folders: list[str], command: list[str]) -> None:
    """Refuse if a turn, of any project, is running in the working tree of one of the folders."""
    trees, forced = {find_root(folder) for folder in folders}, [*command, "--force"]
    for turn in ledger.running_turns():
        handle = ledger.handle(turn.handle_id)
        if find_root(handle.profile.cwd) in trees:
            ref = f"{handle.name}#{turn.number}"
            hint = advise("run {} first, or {}", ["wait", ref], forced)
            raise Refused(ErrorCode.FOLDER_IN_USE, f"{ref} is running in that folder", hint)
    for top in filter(None, trees):
        for ref in turns_in_other_projects(ledger.project, top, caller.env):
            hint = advise("wait for that turn, or run {}", forced)
            raise Refused(ErrorCode.FOLDER_IN_USE, f"{ref} is running in that folder", hint)
