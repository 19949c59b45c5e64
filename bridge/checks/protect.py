"""`--protect`: takes the baseline of a handle's protected files, and tests the files against it."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile

from bridge.git import errors, protected
from bridge.git.command import Git
from bridge.git.journal import exclusive
from bridge.git.locate import is_folder, is_under
from bridge.git.open_worktree import Opened, open_worktree
from bridge.git.snapshot_store import load
from bridge.git.submodule_copies import as_supplied
from bridge.model.checks import Baseline, Failure
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput, Refused
from bridge.model.hints import Hint, advise
from bridge.prompts import built_in, fill
from bridge.prompts.quoting import escape_mentions
from bridge.rules.masking import mask
from bridge.store.conversation import source_of
from bridge.store.project import Project
from bridge.store.reader import Reader
from bridge.store.rows import Handle
from bridge.tracking.repositories import (
    project_site,
    repository_of,
    tree_site,
    working_tree_of,
    worktree_path,
)
from bridge.util.text import inert

_PATCH_BYTES = 16_000
_FILES_IN_REWORK = 50


def refuse_unusable(
    project: Project, cwd: str, patterns: Sequence[str], env: Mapping[str, str]
) -> None:
    """Raise if the patterns could protect nothing for a worker in that folder."""
    if not patterns:
        return
    if (top := repository_of(project, cwd, env)) is None:
        raise _outside_git(cwd)
    for pattern in patterns:
        folder = "/".join(takewhile(protected.WILDCARDS.isdisjoint, pattern.split("/")[:-1]))
        if folder and not is_folder(os.path.join(top, folder)):
            message = f"--protect is {pattern!r}, but the repository has no folder {folder}"
            hint = "give the pattern from the top of the repository"
            raise InvalidInput(ErrorCode.BAD_OPTION, message, hint)


def baselines_for(
    ledger: Reader, handle: Handle, env: Mapping[str, str], renew: Collection[str] = ()
) -> tuple[Baseline, ...]:
    """Return a baseline for each pattern. Those that are missing or in `renew` are taken now."""
    patterns = handle.profile.protect
    if not patterns:
        return ()
    if (tree := working_tree_of(ledger.project, handle)) is None:
        raise _outside_git(handle.profile.cwd)
    known = handle.profile.baselines or _inherited(ledger, handle, tree)
    kept = {one.pattern: one for one in known if one.tree == tree and one.pattern not in renew}
    if missing := [pattern for pattern in patterns if pattern not in kept]:
        try:
            git, worktree = _opened(ledger.project, handle, tree, env)
            files = protected.take_baseline(git, worktree.base.tree if worktree else None)
        except (errors.GitError, OSError) as error:
            message = f"the files for --protect can't be read: {error}"
            raise Refused(ErrorCode.GIT, message, _after_correcting(handle)) from None
        supplied = _supplied(handle, worktree)
        kept |= {pattern: Baseline(pattern, tree, files, supplied) for pattern in missing}
    return tuple(kept[pattern] for pattern in patterns)


def failure_of_files(project: Project, handle: Handle, env: Mapping[str, str]) -> Failure | None:
    """Describe how the protected files have changed. Return None if they are as they should be."""
    try:
        found = list(_violations(project, handle, env))
        patch = "".join(
            protected.restoring_patch(git, one, _PATCH_BYTES // len(found)) for git, one in found
        )
    except (errors.GitError, OSError) as error:
        message = f"the protected files can't be read, so they may have changed: {error}"
        return Failure(ErrorCode.PROTECTED_CHANGED, message, hint=_after_correcting(handle))
    if not found:
        return None
    files = {path: how for _, one in found for path, how in one.files.items()}
    named = sorted(f"{errors.printable(path)} ({how})" for path, how in files.items())
    message = inert(f"protected files are not as they were: {errors.listed(named)}")
    accept = ["set", handle.name]
    accept += [word for pattern in handle.profile.protect for word in ("--protect", pattern)]
    hint = advise(
        "restore them, or accept them with {}; then run {}", accept, ["retry", handle.name]
    )
    failure = Failure(ErrorCode.PROTECTED_CHANGED, message, hint=hint)
    if not handle.worktree:  # the edit may be the user's, so the worker must not take it back
        return failure
    if any(rule.startswith("Read") for rule in handle.profile.disallow):
        patch = ""  # it could show the worker what it may not read
    secrets = handle.secrets(env)
    request = fill(
        built_in("rework-protected"),
        files=escape_mentions(inert("\n".join(named[:_FILES_IN_REWORK]))),
        patch=escape_mentions(inert(mask(patch, secrets))),
    )
    return failure._replace(request=request)


def _violations(
    project: Project, handle: Handle, env: Mapping[str, str]
) -> Iterator[tuple[Git, protected.Violations]]:
    """Compare the files once for each moment at which the handle got patterns."""
    moments: dict[Baseline, list[str]] = {}
    for one in handle.profile.baselines:
        moments.setdefault(one._replace(pattern=""), []).append(one.pattern)
    for baseline, patterns in moments.items():
        git, worktree = _opened(project, handle, baseline.tree, env)
        then, now = baseline.supplied, _supplied(handle, worktree)
        supplied = accepted = None
        if worktree and then and now:
            supplied = load(git.store, then).tree, load(git.store, now).tree
        elif now and now != then:
            with suppress(errors.Gone):
                accepted = load(git.store, now).tree
        old = load(git.store, baseline.files)
        old = old._replace(ignored=[*old.ignored, *_ignored_output(git, handle, worktree)])
        found = protected.find_violations(git, old, patterns, supplied, accepted)
        copies = as_supplied(worktree) if worktree and found.files else ()
        if files := {path: how for path, how in found.files.items() if not is_under(path, copies)}:
            yield git, found._replace(files=files)


def _supplied(handle: Handle, worktree: Opened | None) -> str | None:
    """Name the snapshot that has what others than the worker put among its files.

    In a worktree, those are merges and `worktree_setup`. In the user's folder it is the check,
    which runs only on files that have just been found in order.
    """
    if worktree:
        return worktree.record.prepared or worktree.record.base
    return handle.last_check.after if handle.last_check else None


def _ignored_output(git: Git, handle: Handle, worktree: Opened | None) -> Iterator[str]:
    """Yield the ignored paths that the set-up or the check left, with rules of their own or not."""
    if worktree:
        yield from worktree.prepared().ignored
    if handle.last_check and handle.last_check.after:
        with suppress(errors.Gone):
            yield from load(git.store, handle.last_check.after).ignored


def _inherited(ledger: Reader, fork: Handle, tree: str) -> tuple[Baseline, ...]:
    """A copy of a worktree keeps its source's baselines, so that no fork hides a violation."""
    is_a_copy = fork.worktree and not fork.task
    source = source_of(ledger, fork) if is_a_copy else None
    if source is None or not source.worktree or ledger.has_launched(fork.id):
        return ()
    return tuple(one._replace(tree=tree) for one in source.profile.baselines)


def _opened(
    project: Project, handle: Handle, tree: str, env: Mapping[str, str]
) -> tuple[Git, Opened | None]:
    if not handle.worktree:
        return Git(tree_site(project, handle, tree, env)), None
    git = Git(project_site(project, handle, env))
    with exclusive(git.store, git.deadline):
        worktree = open_worktree(git, worktree_path(project, handle.worktree))
    return worktree.git, worktree


def _outside_git(folder: str) -> Refused:
    message = f"--protect needs a git repository, and {folder} is in none"
    return Refused(ErrorCode.NO_REPOSITORY, message, "run `git init` there, or leave --protect out")


def _after_correcting(handle: Handle) -> Hint:
    drop = ["set", handle.name, "--unprotect", "PATTERN"]
    return advise("correct that or run {}, then try again", drop)
