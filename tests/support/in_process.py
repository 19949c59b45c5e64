"""A project that runs in the test's own process, with no runner and no `claude`.

The ledger, the use cases, the command line and the code that launches a turn and records its
outcome are the real ones. The test says how each turn ends. Use the fixtures `project` and `model`
where a test from outside has `bridge` and `api`:

    def test_a_failed_turn_can_be_retried(project, model, gate):
        model.queue(Reply(status=401), Reply("fixed", output_tokens=500, hold=gate))
        assert project.ask("critic", "review", code=1)["error"]["code"] == "auth"
        project.run("retry", "critic")
        assert project.status("critic")["state"] == "running"
        gate.set()
        assert project.wait()[0]["result"] == "fixed"
        assert "review" in model.requests[-1].prompt

A reply is a text, a `Reply` without a tool, `Printed(subtype="error_max_turns")` for any other
result, `Died("its stderr")` for none, or `HANG`. The default is "ok". Each answer costs a cent.
`Shell("touch a", then="ok")` first runs a command in the worker's folder.
`model.script` may be a function of the request, which can also edit files as a worker would. A
request has `prompt`, `history`, `effort`, `model`, `session_id`, `argv`, `env` and `settings`.
`Bridge(project.root, env=project.env)` works too.

Nothing runs in the background. The queues advance as far as they can before and after each command,
and whenever the product or `until` waits. So every run of a test takes the same course.

Tools, hooks, alarms, `notify`, signals, deaths, and what `claude` makes of its flags and files are
not here. Test those from outside, with `bridge`.
"""

import sys
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

from tests.support import seams
from tests.support.workspace import PATIENCE_S, Workspace

# `doctor` finds the flags that it needs in this. Asked what it loads, it gives no usable answer, so
# the product goes by the files alone.
_CLAUDE_FILE = "#!/bin/sh\necho --print --output-format --session-id --resume --effort --settings"
_NO_API = SimpleNamespace(url="http://127.0.0.1:0")
_SHORTEST_PAUSE_S = 0.02  # each look at the queues opens the ledger
# These sleep while they hold a lock or wait for a process, so the queues must not advance then.
_NOT_WAITING_FOR_TURNS = ("bridge.store", "bridge.system", "bridge.git", "subprocess")


class InProcessProject(Workspace):
    def __init__(self, folder, model):
        super().__init__(folder, _NO_API, folder / "claude")
        (folder / "claude").write_text(_CLAUDE_FILE)
        (folder / "claude").chmod(0o755)
        self.model = model
        self._queues = []
        self._advancing = threading.Lock()

    @contextmanager
    def opened(self):
        real_sleep, deadline = time.sleep, time.monotonic() + PATIENCE_S

        def sleep(seconds):
            if sys._getframe(1).f_globals["__name__"].startswith(_NOT_WAITING_FOR_TURNS):
                return real_sleep(seconds)
            assert time.monotonic() < deadline, "it waits for a turn that never ends"
            return None if self.advance() else real_sleep(max(seconds, _SHORTEST_PAUSE_S))

        claude = self.env["PHANES_BRIDGE_CLAUDE"]
        with (
            seams.intercepted(claude, self._queues.append, self.model.take_launch),
            seams.cheap_ledgers(),
            seams.older_processes_unlisted(),
            mock.patch.object(time, "sleep", sleep),
        ):
            try:
                yield self
            finally:
                self.close()

    def advance(self):
        """Launch and end turns until all that is left must wait. True if anything happened."""
        if not self._advancing.acquire(blocking=False):
            return False
        try:
            moved = False
            while self._step():
                moved = True
            return moved
        finally:
            for queue in self._queues:
                queue.pause()
            for queue in [queue for queue in self._queues if queue.is_released]:
                self._queues.remove(queue)
            self._advancing.release()

    def _step(self):
        self.model.answer()
        return any(queue.step() for queue in self._queues if not queue.is_released)

    def _execute(self, args, input, env=None, cwd=None):
        self.advance()
        done = seams.run_command_line(args, self.env | (env or {}), cwd or self.root, input)
        self.advance()
        return done

    def start(self, *args, **options):
        raise AssertionError("this starts a process: use the `bridge` fixture")

    def fake(self, code):
        raise AssertionError("say how turns end with `model.queue` or `model.script`")

    def rest(self):
        """After this, nothing has the ledger open, so a test may change its file."""
        self.advance()
        assert not self._queues, "a turn is still held back"
        seams.close_ledgers()

    def close(self):
        self.model.close()
        while self._queues:
            self._queues.pop().release()
