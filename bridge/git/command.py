"""Run git so that the user's settings have no effect, and new objects go to our store."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from bridge.git.errors import GitError, GitUnusable, NoRepository, TooSlow
from bridge.git.locate import Site, common_folder, find_root

OLDEST = (2, 38)
"""The first version of git with `merge-tree --write-tree`."""
SUBMODULE = "160000"
"""The mode of a submodule in a git tree."""

_SETTINGS = (
    "core.bigFileThreshold=64g",  # or git writes packs, and pruning knows only loose objects
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.ignoreStat=false",
    "core.logAllRefUpdates=false",
    "core.quotePath=false",
    "core.safecrlf=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",  # its shared half would be written into the user's repository
    "core.untrackedCache=false",
    "diff.suppressBlankEmpty=false",
    "i18n.commitEncoding=UTF-8",
    "merge.directoryRenames=false",
    "submodule.recurse=false",
)
# These say where git's settings and helpers are. Other `GIT_` variables redirect its work.
_INHERITED = re.compile(
    r"GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|COUNT|KEY_\d+|VALUE_\d+)|EXEC_PATH|(LFS|SSH|SSL).*)"
)
_VARIABLES = {
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_AUTHOR_NAME": "phanes-bridge",
    "GIT_AUTHOR_EMAIL": "phanes-bridge@localhost",
    "GIT_COMMITTER_NAME": "phanes-bridge",
    "GIT_COMMITTER_EMAIL": "phanes-bridge@localhost",
}


class Git:
    """Runs git at the top of one working tree. All its commands share one time limit."""

    def __init__(self, site: Site, deadline: float | None = None) -> None:
        root = find_root(site.folder)
        if root is None:
            raise NoRepository(f"{site.folder} is not in a git repository")
        self.site = site
        self.root = root
        self.store = os.path.realpath(site.store)
        self.deadline = deadline or time.monotonic() + site.timeout_s
        self.prefix = self._relative(".")
        self.own = {self._relative(path) for path in (self.store, *site.own)} - {self.prefix}
        self._objects = os.path.join(self.store, "objects")
        os.makedirs(self.store, mode=0o700, exist_ok=True)
        os.makedirs(self._objects, exist_ok=True)

    def _relative(self, path: str) -> str:
        return os.path.relpath(os.path.realpath(os.path.join(self.site.folder, path)), self.root)

    def run(
        self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,), **variables: str
    ) -> bytes:
        """Run git so that it reads the user's objects and ours, and writes only ours."""
        theirs = os.path.join(common_folder(self.root), "objects")
        objects = {
            "GIT_OBJECT_DIRECTORY": self._objects,
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": quoted(theirs),
        }
        return self.run_plain(*args, stdin=stdin, ok=ok, **(objects | variables))

    def line(self, *args: str, **variables: str) -> str:
        return os.fsdecode(self.run(*args, stdin=b"", ok=(0,), **variables)).strip()

    def run_plain(
        self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,), **variables: str
    ) -> bytes:
        """Run git with the repository's own objects only."""
        code, output, complaint = self._execute(args, stdin, variables)
        if code not in ok:
            self.check_version()  # only now, so that a turn pays for no extra process
            cause = " ".join(complaint.decode(errors="replace").split())[-400:]
            raise GitError(f"git {args[0]} failed: {cause or f'it exited with {code}'}")
        return output

    def check_version(self) -> None:
        said = self._execute(("version",), b"", {})[1].decode(errors="replace").strip()
        found = tuple(int(number) for number in re.findall(r"\d+", said)[:2])
        if found < OLDEST:
            needed = f"git {OLDEST[0]}.{OLDEST[1]} or newer is needed"
            raise GitUnusable(f"{needed}, and this is {said or 'one that does not run'}")

    def _execute(
        self, args: tuple[str, ...], stdin: bytes, variables: Mapping[str, str]
    ) -> tuple[int, bytes, bytes]:
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        try:
            process = subprocess.Popen(
                ["git", *settings, *args],
                cwd=self.root,
                env={**_inherited(self.site.env), **_VARIABLES, **variables},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # so that a filter that hangs can be ended with it
            )
        except OSError as error:
            raise GitUnusable(f"git can't be run: {error.strerror}") from None
        with process:
            try:
                output, complaint = process.communicate(stdin, self.deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                raise TooSlow(f"git took longer than {self.site.timeout_s:g} s") from None
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(process.pid, signal.SIGKILL)
        return process.returncode, output, complaint


def _inherited(env: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in env.items()
        if not name.startswith("GIT_") or _INHERITED.fullmatch(name)
    }


def quoted(path: str) -> str:
    """Quote a path for the git commands that have no `-z`."""
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


def encode_list(items: Iterable[str], end: str = "\0") -> bytes:
    return os.fsencode("".join(item + end for item in items))


def decode_list(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
