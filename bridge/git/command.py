"""Run git so that the user's settings have no effect, and new objects go to our store."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import IO

from bridge.git.errors import GitError, GitUnusable, NoRepository, TooSlow, printable
from bridge.git.locate import Site, common_folder, find_root
from bridge.git.own_paths import OwnPaths

OLDEST = (2, 38)
"""The first version of git with `merge-tree --write-tree`."""
SUBMODULE = "160000"
"""The mode of a submodule in a git tree."""
LINK = "120000"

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
    "hook.post-checkout.enabled=false",  # `core.hooksPath` doesn't cover hooks in the config
    "hook.post-index-change.enabled=false",
    "hook.reference-transaction.enabled=false",
    "i18n.commitEncoding=UTF-8",
    "merge.directoryRenames=false",
    "submodule.recurse=false",
)
# These say where git's settings and helpers are. Other `GIT_` variables redirect its work.
_INHERITED = re.compile(r"GIT_(CONFIG_.*|EXEC_PATH|(LFS|SSH|SSL).*)")
_VARIABLES = {
    "GIT_LFS_SKIP_SMUDGE": "1",  # `lfs.py` supplies the bytes, with no download
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
}
_OUR_IDENTITY = {
    "GIT_AUTHOR_NAME": "phanes-bridge",
    "GIT_AUTHOR_EMAIL": "phanes-bridge@localhost",
    "GIT_COMMITTER_NAME": "phanes-bridge",
    "GIT_COMMITTER_EMAIL": "phanes-bridge@localhost",
}


class _Process(subprocess.Popen[bytes]):
    def wait(self, timeout: float | None = None) -> int:
        """Wait with no time limit, since git closes its pipes only as it exits.

        With a limit, Python sleeps in steps that last as long as a short command does.
        """
        return super().wait()


class Git:
    """Runs git at the top of one working tree. All its commands share one time limit."""

    def __init__(self, site: Site, deadline: float | None = None) -> None:
        root = find_root(site.folder)
        if root is None:
            raise NoRepository(f"{site.folder} is not in a git repository")
        self.site = site
        self.started_ns = time.time_ns()
        self._outputs: dict[tuple[str, ...], bytes] = {}
        self.root = root
        self.store = os.path.realpath(site.store)
        self.deadline = deadline or time.monotonic() + site.timeout_s
        self.prefix = self._relative(".")
        self._env = _inherited(site.env) | _VARIABLES
        self._objects = os.path.join(self.store, "objects")
        os.makedirs(self.store, mode=0o700, exist_ok=True)
        os.makedirs(self._objects, exist_ok=True)

    @cached_property
    def own(self) -> OwnPaths:
        site = self.site
        named = {self._relative(path) for path in (self.store, *site.own)} - {self.prefix}
        reports = site.reports and site.reports._replace(folder=self._relative(site.reports.folder))
        return OwnPaths(named.union(site.included), reports)

    def _relative(self, path: str) -> str:
        return os.path.relpath(os.path.realpath(os.path.join(self.site.folder, path)), self.root)

    def run(
        self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,), **variables: str
    ) -> bytes:
        """Run git so that it reads the user's objects and ours, and writes only ours."""
        return self._checked(args, stdin, None, ok, self.both_stores | _OUR_IDENTITY | variables)

    def run_once(self, *args: str) -> bytes:
        """Run a command whose output can't change, such as a comparison of two trees, only once."""
        if args not in self._outputs:
            self._outputs[args] = self.run(*args)
        return self._outputs[args]

    def stream(
        self, *args: str, stdin: bytes | IO[bytes], stdout: IO[bytes] | None, **variables: str
    ) -> None:
        """Run git as `run` does, with files for input or output that may not fit in memory."""
        self._checked(args, stdin, stdout, (0,), self.both_stores | _OUR_IDENTITY | variables)

    @cached_property
    def both_stores(self) -> dict[str, str]:
        """The variables that make git read the user's objects and ours, and write ours."""
        theirs = os.path.join(common_folder(self.root), "objects")
        return {
            "GIT_OBJECT_DIRECTORY": self._objects,
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": quoted(theirs),
        }

    def tree_of(self, commit: str | None) -> str:
        """Name a commit's tree. Without a commit, name the empty tree."""
        return f"{commit}^{{tree}}" if commit else self.run_once("mktree").decode().strip()

    def branch(self) -> str:
        """Return the current branch's name, or an empty string if HEAD is detached."""
        name = self.run("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))
        return printable(os.fsdecode(name).strip().removeprefix("refs/heads/"))

    def line(self, *args: str, **variables: str) -> str:
        return os.fsdecode(self.run(*args, stdin=b"", ok=(0,), **variables)).strip()

    def run_plain(
        self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,), **variables: str
    ) -> bytes:
        """Run git with the repository's own objects only, and as its user."""
        return self._checked(args, stdin, None, ok, variables)

    def _checked(
        self,
        args: tuple[str, ...],
        stdin: bytes | IO[bytes],
        stdout: IO[bytes] | None,
        ok: tuple[int, ...],
        variables: Mapping[str, str],
    ) -> bytes:
        code, output, complaint = self._execute(args, stdin, stdout, variables)
        if code not in ok:
            self.check_version()  # only now, so that a turn pays for no extra process
            cause = " ".join(complaint.decode(errors="replace").split())[-400:]
            command = next(word for word in args if word != "-c" and "=" not in word)
            raise GitError(f"git {command} failed: {cause or f'it exited with {code}'}")
        return output

    def check_version(self) -> None:
        said = self._execute(("version",), b"", None, {})[1].decode(errors="replace").strip()
        found = tuple(int(number) for number in re.findall(r"\d+", said)[:2])
        if found < OLDEST:
            needed = f"git {OLDEST[0]}.{OLDEST[1]} or newer is needed"
            raise GitUnusable(f"{needed}, and this is {said or 'one that does not run'}")

    def _execute(
        self,
        args: tuple[str, ...],
        stdin: bytes | IO[bytes],
        stdout: IO[bytes] | None,
        variables: Mapping[str, str],
    ) -> tuple[int, bytes, bytes]:
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        try:
            process = _Process(
                ["git", *settings, *args],
                cwd=self.root,
                env={**self._env, **variables},
                stdin=subprocess.PIPE if isinstance(stdin, bytes) else stdin,
                stdout=stdout or subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # so that a filter that hangs can be ended with it
            )
        except OSError as error:
            raise GitUnusable(f"git can't be run: {error.strerror}") from None
        with process:
            try:
                sent = stdin if isinstance(stdin, bytes) else None
                output, complaint = process.communicate(sent, self.deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                raise TooSlow(f"git took longer than {self.site.timeout_s:g} s") from None
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(process.pid, signal.SIGKILL)
        return process.returncode, output, complaint


def filters_of(git: Git, paths: Collection[str]) -> dict[str, str]:
    """Return the name of each path's clean filter, for the paths that have one."""
    if not paths:
        return {}
    output = git.run("check-attr", "-z", "--stdin", "filter", stdin=encode_list(paths))
    fields = decode_list(output)
    values = zip(fields[0::3], fields[2::3], strict=True)
    return {path: value for path, value in values if value not in ("unspecified", "unset")}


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
