"""`batch self-fix`."""

import os
from collections.abc import Iterable
from pathlib import Path

from bridge.callers.caller import Caller
from bridge.lifecycle.publishing import publish_text
from bridge.model import parsing
from bridge.model.codes import ErrorCode
from bridge.model.endings import TurnWarning
from bridge.model.errors import InvalidInput, Refused
from bridge.phanes.batch import access, chains, selffix
from bridge.phanes.batch.commands import arguments
from bridge.phanes.batch.diff_file import read_diff
from bridge.phanes.batch.events import SelfFixed
from bridge.phanes.batch.journal import Journal
from bridge.phanes.batch.view import View
from bridge.rules.masking import mask, mask_answer, secrets_of
from bridge.store.files import read_input, read_text, set_aside
from bridge.system import shell


def self_fix(
    caller: Caller, role: str, step: str, diff_file: str | os.PathLike[str], check: str
) -> View:
    part, step = arguments.role(role), arguments.words("--step", step)
    check = parsing.checked("--check", check, parsing.words)
    name = parsing.checked("--diff", diff_file, parsing.words)
    text = read_input(os.path.join(caller.cwd, name), "the diff", ErrorCode.BAD_DIFF)
    secrets = secrets_of(caller.env)
    copy = mask_answer(text, secrets)
    diff = read_diff(text)

    def as_fix(batch: Journal) -> SelfFixed:
        """The fix that this call repeats, or else a new one within the bounds."""
        state = batch.state
        chains.in_batch(state, [step])
        review = selffix.review_of(state, part, step, diff)
        for fix in state.self_fixes:
            related = fix.role is part and (fix.step == step or fix.review == review)
            if related and os.path.isfile(fix.diff_path) and read_text(fix.diff_path) == copy:
                return fix
        path = f"{batch.folder}/self-fix-{len(state.self_fixes) + 1}.diff"
        return selffix.attach(state, part, step, diff, path)

    def attach(batch: Journal) -> list[TurnWarning]:
        fix = as_fix(batch)
        if fix not in batch.state.self_fixes:
            set_aside(fix.diff_path)
            publish_text(fix.diff_path, text, secrets)
            batch.add(fix)
        return selffix.fixes_of(batch.state, part, fix.review).warnings

    with access.reading(caller) as batch:
        as_fix(batch)
    if not diff.lines:
        message = "the diff changes no line, or is not a unified diff"
        raise InvalidInput(
            ErrorCode.BAD_DIFF, message, f"save the fix in {name} as git diff prints it"
        )
    _check_files_exist(caller, diff.files)
    _run_check(caller, check)  # outside the write lock: it may take minutes
    return access.change(caller, attach)


def _check_files_exist(caller: Caller, paths: Iterable[str]) -> None:
    # git's paths start at the top of the repository, which may be above the project.
    root = Path(caller.project.root)
    folders = [root, Path(caller.cwd), *(at for at in root.parents if os.path.exists(at / ".git"))]
    for path in paths:
        names = (path, path.partition("/")[2])  # with git's `b/` in front, or without
        if not any(os.path.isfile(os.path.join(at, name)) for at in folders for name in names):
            message = f"a self-fix edits existing files only, and there is no {path}"
            raise Refused(ErrorCode.SELF_FIX, message, selffix.TO_PRODUCER)


def _run_check(caller: Caller, command: str) -> None:
    exit_code, output = shell.capture(command, caller.cwd, caller.env)
    if exit_code:
        ending = shell.describe_exit(exit_code, mask(output, secrets_of(caller.env)))
        message = f"a self-fix needs a check that passes, and this one {ending}"
        raise Refused(ErrorCode.SELF_FIX, message, selffix.TO_PRODUCER)
