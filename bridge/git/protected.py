"""Finds the protected files that differ from what they were, whatever git now tracks or ignores."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bridge.git.caches import is_cache_name
from bridge.git.changes import paths_in, tree_edits
from bridge.git.command import Git, decode_list, encode_list
from bridge.git.inner_repositories import is_repository, submodules_in, with_inner_files
from bridge.git.locate import common_folder, ignores_case, is_folder, is_under, parents_of
from bridge.git.sandbox_placeholders import is_placeholder
from bridge.git.snapshot_store import Raw, Snapshot, scratch
from bridge.git.snapshots import keep_raw, recordable, store_snapshot, take
from bridge.git.three_way import apply_cleanly

WILDCARDS = frozenset("*?[\\")
_EXCLUDES = ".git/info/exclude"
"""Under this name, a baseline keeps the ignore rules that lie outside the working tree."""
_FILES_IN_PATCH = 50


class Violations(NamedTuple):
    files: dict[str, str]
    """For each path, whether it was `added`, `changed` or `deleted`."""
    expected: str
    found: str
    """The trees of the files as they should be, and as they are."""


def take_baseline(git: Git, tracked: str | None = None) -> str:
    """Store a snapshot of the working tree together with all its ignore rules. Return its id."""
    now = take(git, tracked)
    now = with_inner_files(git, now, {*now.skipped, *submodules_in(git, now.tree)})
    unrecorded = (*now.ignored, *now.skipped)
    own_rules = recordable(git.root, [one for one in unrecorded if Path(one).name == ".gitignore"])
    raw = keep_raw(git, {path: os.lstat(f"{git.root}/{path}").st_mode for path in own_rules})
    outer = git.run(
        *("hash-object", "-w", "--stdin"),
        stdin=_outer_rules(git),
        GIT_ALTERNATE_OBJECT_DIRECTORIES="",
    )
    return store_snapshot(
        git, now._replace(raw=raw | {_EXCLUDES: Raw(outer.decode().strip(), None)})
    )


def find_violations(
    git: Git,
    baseline: Snapshot,
    patterns: Sequence[str],
    supplied: tuple[str, str] | None = None,
    accepted: str | None = None,
) -> Violations:
    """Compare the files that match the patterns with the baseline.

    `supplied` is a pair of trees, whose difference has reached the files from someone other than
    the worker. A file is also no violation if it is as the tree `accepted` has it.
    """
    expected, replaced = baseline.tree, set[str]()
    if supplied:
        expected, unapplied = apply_cleanly(git, expected, *supplied)
        replaced = set(unapplied)
    now = take(git, expected)
    files = {
        path: "changed" if edit.existed and edit.exists else "added" if edit.exists else "deleted"
        for path, edit in tree_edits(git, expected, now.tree).items()
    }
    if supplied and replaced:
        for path in replaced - tree_edits(git, supplied[1], now.tree).keys():
            files.pop(path, None)
    if accepted:
        since = tree_edits(git, accepted, now.tree)
        files = {path: how for path, how in files.items() if path in since or how == "deleted"}
    files = dict(_unrecorded(git, baseline, _looking_inside(git, baseline, now), expected)) | files
    if git.own.reports:  # the bridge writes this file when it first publishes
        files.pop(os.path.join(git.own.reports.folder, ".gitignore"), None)
    paths = _matching(git, patterns, [path for path in files if not is_under(path, git.own)])
    paths -= _caches(git, baseline, paths)
    added = [path for path in paths if files[path] == "added"]
    paths -= _ignored_then(git, baseline, expected, added)
    return Violations({path: files[path] for path in sorted(paths)}, expected, now.tree)


def restoring_patch(git: Git, violations: Violations, max_bytes: int) -> str:
    """Return the start of a patch that puts the changed and the deleted files back."""
    paths = [path for path, how in violations.files.items() if how != "added"][:_FILES_IN_PATCH]
    if not paths:
        return ""
    args = ("diff-tree", "-r", "--patch", "--no-renames", "--no-ext-diff", "--no-color")
    with scratch(git.store) as folder, open(os.path.join(folder, "patch"), "w+b") as patch:
        trees = violations.found, violations.expected
        git.stream(*args, *trees, "--", *paths, stdin=b"", stdout=patch)
        patch.seek(0)
        return patch.read(max_bytes).decode(errors="replace")


def _looking_inside(git: Git, baseline: Snapshot, now: Snapshot) -> Snapshot:
    """Add the files of inner repositories. A submodule that was only checked out has no change."""
    submodules = submodules_in(git, now.tree)
    plain = {path: "" for path in submodules if not is_repository(git, path)}
    known = parents_of(baseline.skipped).intersection(submodules)
    return with_inner_files(
        git, now._replace(skipped={**now.skipped, **plain}), {*now.skipped, *known}
    )


def _unrecorded(git: Git, old: Snapshot, new: Snapshot, expected: str) -> Iterator[tuple[str, str]]:
    """Yield the differences that no tree shows: large files, inner repositories, ignored files."""
    for path in {path for path, _ in old.skipped.items() ^ new.skipped.items()}:
        if path in old.skipped and not os.path.lexists(os.path.join(git.root, path)):
            yield path, "deleted"
        for file in _files_at(git, path, ()):
            yield file, "changed" if is_under(file, old.skipped) else "added"
    ignored = set(old.ignored)
    hidden = [file for path in new.ignored for file in _files_at(git, path, ignored)]
    tracked = {*paths_in(git, expected), *old.skipped} if hidden else ()
    yield from ((file, "added") for file in hidden if file not in tracked)


def _files_at(git: Git, path: str, left_out: Collection[str]) -> Iterator[str]:
    full = os.path.join(git.root, path)
    if _is_cache(path) or is_under(path, left_out) or is_under(path, git.own):
        return
    if is_folder(full):
        for name in set(os.listdir(full)) - {".git"}:
            yield from _files_at(git, f"{path}/{name}", left_out)
    elif os.path.lexists(full) and not is_placeholder(full):
        yield path


def _caches(git: Git, baseline: Snapshot, paths: Collection[str]) -> set[str]:
    """Find the caches. A committed file in a folder such as `fixtures/node_modules` is none."""
    found = set(filter(_is_cache, paths))
    if doubtful := {path for path in found if not _is_cache(os.path.basename(path))}:
        found -= doubtful.intersection(paths_in(git, git.tree_of(baseline.head)))
    return found


def _is_cache(path: str) -> bool:
    """A common word such as `build` proves nothing here, since git may not ignore the path."""
    return any(is_cache_name(name, in_ignored_folder=True) for name in path.split("/"))


def _matching(git: Git, patterns: Sequence[str], paths: Collection[str]) -> set[str]:
    """Have git match the paths, as the entries of an index. They need not exist."""
    if not paths:
        return set()
    magic = ":(glob,icase)" if ignores_case(git.root) else ":(glob)"
    pathspecs = [magic + glob for pattern in patterns for glob in _globs(pattern)]
    blob = git.line("hash-object", "--stdin")
    # An index can't hold a file together with a folder that has taken its place.
    replaced, found = parents_of(paths).intersection(paths), set[str]()
    for group in filter(None, (replaced, set(paths) - replaced)):
        with scratch(git.store) as folder:
            index = os.path.join(folder, "index")
            entries = encode_list(f"100644 {blob}\t{path}" for path in sorted(group))
            git.run("update-index", "-z", "--index-info", stdin=entries, GIT_INDEX_FILE=index)
            args = ("ls-files", "-z", "--", *pathspecs)
            listing = git.run(*args, GIT_INDEX_FILE=index, GIT_LITERAL_PATHSPECS="0")
            found.update(decode_list(listing))
    return found


def _globs(pattern: str) -> list[str]:
    """A pattern with no slash matches at any depth, and a plain name matches a folder too."""
    if "/" in pattern or pattern == ".":
        return [pattern]
    return [f"**/{pattern}"] + ([f"**/{pattern}/**"] if WILDCARDS.isdisjoint(pattern) else [])


def _ignored_then(git: Git, baseline: Snapshot, tree: str, paths: Collection[str]) -> set[str]:
    """Return the paths that the baseline's rules ignore, by asking a repository with only those."""
    if not paths:
        return set()
    wanted = {os.path.join(folder, ".gitignore") for folder in {"", *parents_of(paths)}}
    rules = {path: f"{tree}:{path}" for path in wanted.intersection(paths_in(git, tree))}
    rules |= {path: raw.blob for path, raw in baseline.raw.items()}
    with scratch(git.store) as folder:
        git.run_plain("init", "--quiet", "--template=", folder)
        for path, blob in rules.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(git.run("cat-file", "blob", blob))
        ignored = git.run_plain(
            *("-C", folder, "-c", f"core.excludesFile={os.devnull}"),
            *("check-ignore", "--no-index", "-z", "--stdin"),
            stdin=encode_list(f"./{path}" for path in paths),
            ok=(0, 1),
            GIT_LITERAL_PATHSPECS="0",
        )
    return {path.removeprefix("./") for path in decode_list(ignored)}


def _outer_rules(git: Git) -> bytes:
    """Read the user's own ignore file, and then the repository's, which takes precedence."""
    env = git.site.env
    config = env.get("XDG_CONFIG_HOME") or os.path.join(env.get("HOME", os.sep), ".config")
    default = f"--default={config}/git/ignore"
    users = git.line("config", "--type=path", default, "--get", "core.excludesFile")
    files = Path(git.root, users), Path(common_folder(git.root), "info", "exclude")
    return b"\n".join(file.read_bytes() for file in files if file.is_file())
