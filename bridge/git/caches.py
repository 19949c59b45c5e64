"""The files that tools make again by themselves, so that losing one loses no work."""

import os
from collections.abc import Callable, Collection
from fnmatch import fnmatchcase

from bridge.git.command import Git, encode_list
from bridge.git.locate import parents_of

_BUILD_STATE = (".next", ".nuxt", ".svelte-kit", "*.tsbuildinfo")
_NAMES = (
    *("__pycache__", "*.pyc", "*.egg-info", ".venv", "venv", ".tox", ".nox", ".hypothesis"),
    *(".coverage", ".coverage.*", "coverage.xml", "htmlcov", ".nyc_output"),
    *("node_modules", ".turbo", *_BUILD_STATE),
    *(".cache", ".*_cache", ".*-cache", ".eslintcache", ".gradle", ".DS_Store"),
)
_BUILD_OUTPUT = ("build", "dist", "target", "coverage", "*.o", "*.so", "*.class")
_NEVER_WORK = (
    *(".coverage", ".hypothesis", ".nyc_output", ".tox", ".nox", ".eslintcache", "*.tsbuildinfo"),
    *(".pytest_cache", ".mypy_cache", ".ruff_cache", ".parcel-cache", ".sass-cache"),
)
"""The names that only one tool uses. They show a cache even where git doesn't ignore it."""
_TAG = "CACHEDIR.TAG"
_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"

AS_IGNORED = ("--ignored", "--exclude-standard", *(f"-x{name}" for name in (*_NEVER_WORK, _TAG)))
"""These options make `git ls-files` list the ignored files, and those that show a cache."""


def is_cache(path: str) -> bool:
    """True if an ignored path is a well-known cache or build output, or lies inside one."""
    return any(map(is_cache_name, path.split("/")))


def is_cache_name(name: str, in_ignored_folder: bool = False) -> bool:
    """Inside another ignored folder, as in `results/coverage`, a common word proves nothing."""
    patterns = _NAMES if in_ignored_folder else (*_NAMES, *_BUILD_OUTPUT)
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def is_named_by_chance(git: Git, folder: str) -> bool:
    """True for a folder such as `src/target`, which has a common word for a name but takes sources.

    Git ignores any new file in a real build folder, by a rule for the folder or for all it holds.
    """
    name = os.path.basename(folder)
    if not is_cache_name(name) or is_cache_name(name, in_ignored_folder=True):
        return False
    probe, args = encode_list([f"./{folder}/any"]), ("check-ignore", "--no-index", "-z", "--stdin")
    return not git.run(*args, stdin=probe, ok=(0, 1, 128), GIT_LITERAL_PATHSPECS="0")


def is_build_output(name: str) -> bool:
    """True for what a build makes. Unlike a mere cache, it can decide whether a check passes."""
    return any(fnmatchcase(name, pattern) for pattern in (*_BUILD_OUTPUT, *_BUILD_STATE))


def is_bytecode(path: str) -> bool:
    """True for what Python writes whenever tests run. It is no work, ignored or not."""
    return fnmatchcase(f"/{path}", "*/__pycache__/*.pyc")


def is_tagged(folder: str) -> bool:
    """True if a tool has marked the folder as its cache, by the Cache Directory Tagging rule."""
    tag = os.path.join(folder, _TAG)
    if os.path.islink(folder) or not (os.path.isfile(tag) and os.access(tag, os.R_OK)):
        return False
    with open(tag, "rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE


def untracked_caches(
    root: str, untracked: Collection[str], kept: Callable[[], Collection[str]]
) -> set[str]:
    """Find the caches among the files that git doesn't ignore, and the folders above them.

    A folder that holds one of the `kept()` paths is no cache, whatever its name or its tag.
    """
    tagged = (path.removesuffix(f"/{_TAG}") for path in untracked if path.endswith(f"/{_TAG}"))
    found = {folder for folder in tagged if is_tagged(os.path.join(root, folder))}
    for path in {*untracked, *parents_of(untracked)}:
        if any(fnmatchcase(path.rpartition("/")[2], pattern) for pattern in _NEVER_WORK):
            found.add(path)
    return found - parents_of(kept()) if found else found
