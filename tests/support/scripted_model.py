"""What answers the turns of an in-process project. It writes the files that `claude` would."""

import json
import os
import signal
import subprocess
import threading
import time
import uuid
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from bridge.testing import Reply, Request

MODEL = "claude-scripted"
COST_USD = 0.01
HANG = Reply(hold=threading.Event())
"""A reply that never comes."""
RESETS_AT = int(time.time()) + 86_400
USAGE_LIMIT = Reply(f"Claude AI usage limit reached|{RESETS_AT}", status=429)
_TOKEN_KEYS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_creation_input_tokens": "cacheCreationInputTokens",
    "cache_read_input_tokens": "cacheReadInputTokens",
}


class Printed:
    """A result with these keys changed, such as `Printed(stop_reason="refusal")`."""

    def __init__(self, result="ok", stderr="", **keys):
        self.keys, self.stderr = {"result": result, **keys}, stderr


@dataclass
class Died:
    """An exit that leaves this on the two streams, and nothing in the transcript."""

    stderr: str = ""
    stdout: str = ""


@dataclass
class Shell:
    """A shell command that the worker runs in its folder, and the reply that follows it."""

    command: str
    then: object = "ok"


@dataclass(frozen=True)
class Launch(Request):
    """A `Request` that also tells how `claude` would have been started."""

    argv: list = field(default_factory=list)
    env: dict = field(default_factory=dict, repr=False)
    settings: dict = field(default_factory=dict)

    @property
    def resumed(self):
        return "--resume" in self.argv


class ScriptedModel:
    """Has the `queue`, `script` and `requests` of `ScriptedAPI`. A launch makes one request."""

    def __init__(self):
        self.script = lambda request: Reply()
        self.requests = []
        self._queued = deque()
        self._running = []

    def queue(self, *replies):
        self._queued.extend(replies)

    def take_launch(self, argv, env, cwd, streams, pid):
        self._running.append(_Worker(argv, env, cwd, streams, pid))

    def answer(self):
        """End each launch whose reply is not held back."""
        for worker in list(self._running):
            if worker.reply is None:
                self.requests.append(request := worker.read_prompt())
                reply = self._queued.popleft() if self._queued else self.script(request)
                if isinstance(reply, Shell):
                    worker.run_shell(reply.command)
                    reply = reply.then
                worker.reply = Reply(reply) if isinstance(reply, str) else reply
            hold = getattr(worker.reply, "hold", None)
            if worker.was_ended():
                self._running.remove(worker)
            elif hold is None or hold.is_set():
                self._running.remove(worker)
                worker.print_result()
                worker.end()

    def drop_unstarted(self):
        """End each launch that has not read its prompt, as a death before its commit would."""
        for worker in [worker for worker in self._running if worker.reply is None]:
            self._running.remove(worker)
            worker.end()

    def close(self):
        while self._running:
            self._running.pop().end()


class _Worker:
    def __init__(self, argv, env, cwd, streams, pid):
        self._cwd = cwd
        self._argv, self._env, self._streams, self._pid = list(argv), dict(env), streams, pid
        self._session = self._flag("--session-id") or Path(self._flag("--resume")).stem
        self._model = self._flag("--model") or MODEL
        self.reply = None

    def _flag(self, name):
        return self._argv[self._argv.index(name) + 1] if name in self._argv else None

    def _transcript(self, session):
        home = self._env.get("CLAUDE_CONFIG_DIR") or f"{self._env['HOME']}/.claude"
        return Path(home, "projects", "p", f"{Path(session).stem}.jsonl")

    def _note(self, role, content, **message):
        entry = {
            "type": role,
            "timestamp": datetime.now(UTC).isoformat(),
            "effort": self._flag("--effort"),
            "message": {"role": role, "content": content, **message},
        }
        with self._transcript(self._session).open("a") as transcript:
            print(json.dumps(entry), file=transcript)

    def read_prompt(self):
        own = self._transcript(self._session)
        own.parent.mkdir(parents=True, exist_ok=True)
        if "--fork-session" in self._argv:
            own.write_bytes(self._transcript(self._flag("--resume")).read_bytes())
        self._history_bytes = own.stat().st_size if own.exists() else 0
        self._note("user", Path(self._streams.stdin).read_bytes().decode())
        body = {
            "model": self._model,
            "output_config": {"effort": self._flag("--effort")},
            "messages": [json.loads(line)["message"] for line in own.read_text().splitlines()],
        }
        settings = json.loads(Path(self._flag("--settings")).read_text())
        return Launch(self._session, body, self._argv, self._env, settings)

    def run_shell(self, command):
        call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": command}}
        self._note("assistant", [call], id=uuid.uuid4().hex, model=self._model)
        subprocess.run(command, shell=True, cwd=self._cwd, env=self._env, check=True)

    def print_result(self):
        if isinstance(self.reply, Died):
            os.truncate(self._transcript(self._session), self._history_bytes)
            Path(self._streams.stderr).write_text(self.reply.stderr)
            Path(self._streams.stdout).write_text(self.reply.stdout)
            return
        result = {"type": "result", "subtype": "success", "is_error": False, "num_turns": 1}
        result["session_id"] = self._session
        if isinstance(self.reply, Printed):
            result |= self._figures(Reply()) | self.reply.keys
            Path(self._streams.stderr).write_text(self.reply.stderr)
        elif self.reply.status == 200:
            result |= self._answered(self.reply)
        else:
            text = f"API Error: {self.reply.status} {self.reply.text}"
            result |= {"result": text, "is_error": True, "api_error_status": self.reply.status}
            result["total_cost_usd"] = 0
        Path(self._streams.stdout).write_text(json.dumps(result))

    def _answered(self, reply):
        assert not reply.tool, "only the real claude runs tools: use the `bridge` fixture"
        figures, stop = self._figures(reply), reply.stop_reason or "end_turn"
        message = {"id": uuid.uuid4().hex, "model": self._model, "stop_reason": stop}
        self._note("assistant", reply.text, usage=figures["usage"], **message)
        return figures | {"result": reply.text, "stop_reason": stop}

    def _figures(self, reply):
        usage = {name: getattr(reply, name) for name in _TOKEN_KEYS}
        by_model = {key: usage[name] for name, key in _TOKEN_KEYS.items()}
        by_model["contextWindow"] = 1_000_000
        return {"total_cost_usd": COST_USD, "usage": usage, "modelUsage": {self._model: by_model}}

    def was_ended(self):
        """True if the product has ended the process, as `stop` does."""
        try:
            return os.waitpid(self._pid, os.WNOHANG)[0] != 0
        except ChildProcessError:
            return True

    def end(self):
        if not self.was_ended():
            os.kill(self._pid, signal.SIGKILL)
            with suppress(ChildProcessError):
                os.waitpid(self._pid, 0)
