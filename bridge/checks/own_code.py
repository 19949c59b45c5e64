"""Makes the check of a worktree test that worktree's code, and not the main checkout's.

After `pip install -e .`, Python imports the main checkout from any folder. A check would then pass
on code that it never ran.
"""

import ast
import functools
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from bridge.git.locate import find_root
from bridge.model.codes import ErrorCode
from bridge.model.errors import Refused
from bridge.model.hints import advise
from bridge.store.project import Project
from bridge.store.rows import Handle
from bridge.tracking.repositories import worktree_path

_PROBE_LIMIT_S = 20
# Editable installs add a folder to the path, or else map each name to a place: setuptools does
# that in a module's MAPPING, and the `editables` package in its finder. To import `json` would
# double the time that this takes.
_PROBE = """
import sys
places = {}
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__"):
        places.update(getattr(module, "MAPPING", {}))
for finder in sys.meta_path:
    places.update(getattr(finder, "_redirections", {}))
print()
print(ascii((sys.path, places)))
"""
_INSTALLED = {"site-packages", "dist-packages", "node_modules"}
_RUNS_NODE = r"\b(npm|npx|node|yarn|pnpm|bun|jest|vitest|mocha|tsc|tsx|turbo)\b"
_INSTALLS = r"\b(npm|yarn|pnpm|bun) +(ci|install|i)\b"


class _Copies(NamedTuple):
    """The main checkout, and the worktree that is a copy of it."""

    main: Path
    worktree: Path

    def twin_of(self, path: str | Path) -> Path | None:
        """Return the worktree's version of the main checkout's own code, if `path` is such code."""
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self.main) or real.is_relative_to(self.worktree.parent):
            return None
        inside = real.relative_to(self.main)
        return self.worktree / inside if _INSTALLED.isdisjoint(inside.parts) else None


def variables(
    project: Project, handle: Handle, turn: int | None, env: Mapping[str, str] = os.environ
) -> dict[str, str]:
    """Return the variables that the worker and its check need.

    Raises Refused if the check would read the main checkout's code whatever they are.
    """
    command, main = handle.profile.check, handle.worktree and find_root(project.root)
    if not (command and handle.worktree and main):
        return {}
    copies = _Copies(Path(main), Path(worktree_path(project, handle.worktree)).resolve())
    cwd = handle.profile.cwd
    if link := _workspace_link(copies, cwd, command):
        raise _refusal(handle, f"{link} links to it", "npm ci")
    given = env.get("PYTHONPATH", "")
    folders: list[str | Path] = list(filter(os.path.isabs, given.split(os.pathsep)))
    for python in dict.fromkeys(_pythons(command, cwd, env.get("PATH"))):
        path, places = _probe(python, cwd, turn) if turn else _probe.__wrapped__(python, cwd, turn)
        folders += filter(os.path.isabs, path)
        for name, place in places.items():
            if (folder := _folder_that_has(name, Path(place))) is not None:
                folders.append(folder)
            elif copies.twin_of(place):
                cause = f"{python} imports {name} from {place}"
                raise _refusal(handle, cause, "python3 -m venv .venv && .venv/bin/pip install -e .")
    twins = [str(twin) for twin in map(copies.twin_of, folders) if twin and twin.is_dir()]
    if not twins:
        return {}
    return {"PYTHONPATH": os.pathsep.join(filter(None, [*dict.fromkeys(twins), given]))}


def _pythons(command: str, cwd: str, path: str | None) -> Iterator[str]:
    """Yield the Python on PATH, and that of each virtual environment that the command uses."""
    which = functools.partial(shutil.which, path=path)
    if on_path := which("python") or which("python3"):
        yield on_path
    for word in re.findall(r"""[^\s;&|()'"=]+""", command):
        program = os.path.join(cwd, os.path.expanduser(word)) if "/" in word else which(word)
        if program and os.path.exists(Path(program).parent.parent / "pyvenv.cfg"):
            yield str(Path(program).with_name("python"))


@functools.lru_cache(maxsize=8)
def _probe(python: str, cwd: str, turn: int | None) -> tuple[list[str], dict[str, str]]:
    """Ask a Python where it imports from. A runner asks once for each turn."""
    try:
        # From the root folder, no file of the worker's can stand in for a module that this imports.
        done = subprocess.run(
            [python, "-E", "-c", _PROBE],
            cwd=os.sep,
            env=os.environ | {"PYENV_DIR": cwd},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PROBE_LIMIT_S,
        )
        path, places = ast.literal_eval(done.stdout.splitlines()[-1].decode())
    except (OSError, subprocess.TimeoutExpired, ValueError, SyntaxError, IndexError):
        return [], {}
    return path, places


def _folder_that_has(name: str, place: Path) -> Path | None:
    """Return the folder from which the module at `place` can be imported by its name."""
    module = place.parent if place.name == "__init__.py" else place.with_name(place.stem)
    parts = tuple(name.split("."))
    return module.parents[len(parts) - 1] if module.parts[-len(parts) :] == parts else None


def _workspace_link(copies: _Copies, cwd: str, command: str) -> Path | None:
    """Find a package that Node would load from the main checkout's own code.

    Node also searches the folders above a worktree, which include the main checkout.
    """
    if re.search(_INSTALLS, command):
        return None
    top = copies.main if re.search(_RUNS_NODE, command) else copies.worktree
    seen: set[Path] = set()
    for folder in (Path(cwd), *Path(cwd).parents):
        modules = folder / "node_modules"
        if not (folder.is_relative_to(top) and modules.is_dir()):
            continue
        for package in (*modules.glob("[!.@]*"), *modules.glob("@*/*")):
            name = package.relative_to(modules)
            twin = package.is_symlink() and name not in seen and copies.twin_of(package)
            if twin and twin.exists():
                return package
            seen.add(name)
    return None


def _refusal(handle: Handle, cause: str, example: str) -> Refused:
    message = f"the check would test the main checkout's code, not the worktree's, since {cause}"
    words = f"set worktree_setup to a command that installs, such as `{example}`; then run {{}}"
    hint = advise(f"{words}, and spawn it again", ["close", handle.name])
    return Refused(ErrorCode.LAUNCH_FAILED, message, hint)
