"""A project of its own, in which a test runs `phanes-bridge` as a user would.

Each command is a new process, except a mere look with `--json`, such as `status(handle)`. Tests
poll with those, so they run in the test's own process.

Where the subject is the worker and not its caller, mark the test `commands_in_process`. Every
`run` then saves an interpreter's start, and so does every runner, which comes from
`runner_server.py`. That halves the cost of a turn. `claude` is as real as before.
"""

import copy
import json
import os
import pty
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import sysconfig
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from bridge.testing import sandbox_env
from tests.support import seams

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests" / "samples"
PROGRAM = str(Path(sysconfig.get_path("scripts")) / "phanes-bridge")
BASH = ("--", "--allowedTools", "Bash")
PATIENCE_S = 90
_KERNEL_THREADS = 2  # the pid of their parent, on Linux
_LOOKS = ("status", "why", "logs", "history", "usage", "result")


def until(condition, what="the condition"):
    """The condition's first true value."""
    deadline, pause_s = time.monotonic() + PATIENCE_S, 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what} never held"
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.1)
    return value


def codes(turn):
    return [warning["code"] for warning in turn["warnings"]]


def json_lines(path):
    """The whole lines that other processes have added to that file so far."""
    return list(map(json.loads, path.read_bytes().split(b"\n")[:-1])) if path.exists() else []


def hook(event, command):
    """Settings with that one hook."""
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}


def can_unshare():
    """Whether a test may make mount and pid namespaces of its own."""
    probe = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "true"]
    return (
        bool(shutil.which("unshare")) and not subprocess.run(probe, capture_output=True).returncode
    )


def limited(kind, size):
    """A `preexec_fn` that sets that resource limit."""
    return lambda: resource.setrlimit(kind, (size, size))


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _environment_of(process):
    """A process shows none while it starts a program or exits, so wait until that has passed."""
    with suppress(psutil.NoSuchProcess):
        if found := process.environ():
            return found
    if _KERNEL_THREADS not in (process.pid, process.ppid()):
        until(lambda: not alive(process.pid) or process.cmdline(), "a command line")
    return process.environ()


def kill(*pids):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    until(lambda: not any(map(alive, pids)), "their death")


@contextmanager
def _time_limit(args):
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"{args} never ended"))
    signal.alarm(PATIENCE_S)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


class Workspace:
    def __init__(self, folder, api, claude=None):
        self.home = folder / "h"
        self.root = folder / "project"
        self.root.mkdir()
        self.state = self.root / ".phanes" / "bridge"
        self.env = sandbox_env(api, self.home, claude) | {"CLAUDE_CODE_MAX_RETRIES": "0"}
        del self.env["CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"]  # settings count, as for a user
        self.env["BUN_JSC_useDFGJIT"] = "0"  # so short a run of claude gains nothing by optimising
        self.program = [PROGRAM]
        self.commands_in_process = False
        self.served_runners = set()
        self._older_pids = frozenset(psutil.pids())

    def start(self, *args, env=None, cwd=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [*self.program, *map(str, args)],
            env=self.env | (env or {}),
            cwd=cwd or self.root,
            encoding="utf-8",
            **pipes | options,
        )

    def run(self, *args, code=0, input=None, **options):
        done = self._execute([str(arg) for arg in args], input, **options)
        assert code is None or done.returncode == code, (done.returncode, done.stdout, done.stderr)
        assert "Traceback" not in done.stderr
        assert "internal error" not in f"{done.stdout}{done.stderr}"
        return done

    def _execute(self, args, input, **options):
        is_a_look = "--json" in args and args[0] in _LOOKS and "--follow" not in args
        env, cwd = self.env | (options.get("env") or {}), options.get("cwd") or self.root
        is_wanted = self.commands_in_process or (is_a_look and not options)
        if is_wanted and options.keys() <= {"env", "cwd"} and self._can_run_here(env):
            with _time_limit(args):
                return seams.run_command_line(args, env, cwd, input)
        if input is not None:
            options["stdin"] = subprocess.PIPE
        with self.start(*args, **options) as process:
            try:
                out, err = process.communicate(input, timeout=PATIENCE_S)
            finally:
                process.kill()
        return subprocess.CompletedProcess(args, process.returncode, out, err)

    def _can_run_here(self, env):
        """False if the test has changed what a new process would be, or is in another thread."""
        is_plain = self.program == [PROGRAM] and "PYTHONPATH" not in env
        return is_plain and threading.current_thread() is threading.main_thread()

    def json(self, *args, **options):
        at = args.index("--") if "--" in args else len(args)
        return json.loads(self.run(*args[:at], "--json", *args[at:], **options).stdout)

    def ask(self, *args, **options):
        return self.json("ask", *args, **options)

    def wait(self, *args, **options):
        return self.json("wait", *args, **options)["turns"]

    def status(self, handle):
        return self.json("status", handle)["handles"][0]

    def refusal(self, *args, code=4, **options):
        return self.json(*args, code=code, **options)["error"]

    def running(self, handle):
        """The handle's status, once its claude runs."""
        return until(lambda: (s := self.status(handle))["claude_pid"] and s, f"{handle} running")

    def why(self, handle, activity):
        """The diagnosis, once it names that activity."""
        return until(
            lambda: (w := self.json("why", handle))["activity"] == activity and w, activity
        )

    def in_a_tool(self, handle):
        """The handle's status, once its transcript has the call. That lags behind the tool."""
        return until(
            lambda: (s := self.status(handle))["activity"] == "running_tool" and s, "a tool"
        )

    def sql(self, statement):
        """For a look at the ledger, or for making it older in place of waiting."""
        with (
            closing(sqlite3.connect(self.state / "ledger.db", timeout=PATIENCE_S)) as ledger,
            ledger,
        ):
            return ledger.execute(statement).fetchall()

    def on_terminal(self, *args, env=None, until_seen=None, key=None):
        """All that it writes to a terminal. Once `until_seen` shows, `key` or Ctrl-C is sent."""
        ours, theirs = pty.openpty()
        env = {"TERM": "xterm-256color", "COLUMNS": "100", "LINES": "40"} | (env or {})
        seen = b""
        with self.start(*args, env=env, stdin=theirs, stdout=theirs, stderr=theirs) as process:
            os.close(theirs)
            with suppress(OSError):
                while chunk := os.read(ours, 65536):
                    seen += chunk
                    if until_seen and until_seen.encode() in seen:
                        until_seen = None
                        os.write(ours, key) if key else process.send_signal(signal.SIGINT)
        os.close(ours)
        return seen.decode()

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        path.write_bytes(content)
        return path

    def agent(self, name, *lines):
        front = "\n".join([f"name: {name}", "description: For tests.", *lines])
        return self.write(f".claude/agents/{name}.md", f"---\n{front}\n---\nYou review.\n")

    def git(self, *args, cwd=None):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, "-c", "maintenance.auto=false", *map(str, args)]
        return subprocess.check_output(
            command, cwd=cwd or self.root, env=self.env, text=True, stderr=subprocess.STDOUT
        )

    def repository(self, **files):
        """Make the project a repository with these files committed."""
        self.git("init", "--quiet")
        for name, content in files.items():
            self.write(name, content)
        self.git("add", ".")
        self.git("commit", "--quiet", "--allow-empty", "--message", "First")

    def at(self, root):
        """The same user, in another folder."""
        other = copy.copy(self)
        other.root, other.state = root, root / ".phanes" / "bridge"
        return other

    def rest(self):
        """Wait until all its processes have ended. Listing them is slow, so that is done rarely."""
        while pids := self.processes():
            until(lambda: not any(map(alive, pids)), f"an end to the processes {pids}")

    def pid_in(self, name):
        """The pid that a worker's tool writes to that file, once it has."""
        path = self.root / name
        return int(until(lambda: path.exists() and path.read_text().strip(), name))

    def transcript(self, session_id):
        (path,) = self.home.glob(f".claude/projects/*/{session_id}.jsonl")
        return path

    def fake(self, code):
        """Replace claude with a script, for a fault that the real one can't be made to show."""
        path = self.home / "fake-claude"
        prelude = (Path(__file__).parent / "fake_claude.py").read_text()
        draft = path.with_suffix(".new")
        draft.write_text(f"#!{sys.executable} -IS\n{prelude}\n{code}\n")
        draft.chmod(0o755)
        draft.replace(path)
        self.env["PHANES_BRIDGE_CLAUDE"] = str(path)

    def fake_calls(self):
        return json_lines(self.home / "calls.jsonl")

    def crash_at(self, point):
        """The environment in which the first process to reach that point is killed there."""
        return {"PYTHONPATH": str(Path(__file__).parent / "crash"), "CRASH_AT": point}

    def processes(self):
        """The living processes that were started in this workspace.

        One may start another and exit after the listing, so that is repeated until nothing is new.
        """
        found, seen = [], set(self._older_pids)
        while new := set(psutil.pids()) - seen:
            seen |= new
            for pid in sorted(new):
                with suppress(psutil.Error, OSError):
                    process = psutil.Process(pid)
                    # Not by HOME, which some tests change.
                    is_ours = _environment_of(process).get("XDG_RUNTIME_DIR") == str(self.home)
                    if (is_ours or process in self.served_runners) and alive(pid):
                        found.append(pid)
        return found

    def close(self):
        """Stop whatever still runs, as a user would. Nothing may outlive that."""
        try:
            if not self.processes():
                return
            if self.root.exists() and self._can_run_here(self.env):
                seams.run_command_line(["stop", "--all"], self.env, self.root)
            elif self.root.exists():
                self.run("stop", "--all", code=None)
            self.rest()
        except BaseException:
            kill(*self.processes())
            raise
