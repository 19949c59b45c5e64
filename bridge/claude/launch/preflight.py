"""Asking `claude` which agents and settings it loads. No model is called.

It skips an agent file that it can't parse, and drops a whole settings file for one value of a wrong
type, both without a word.
"""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, Any, NamedTuple

from bridge.claude.config.settings_files import scope_of
from bridge.claude.launch.command import worker_environment
from bridge.claude.transcript import jsonlines
from bridge.claude.transcript.entries import field
from bridge.model.profile import Profile

GIVEN = "--settings"
"""What stands for the path of the caller's own settings."""
PROJECT_ONLY = ("--setting-sources", "project")
BUILT_IN = ("claude", "claude-code-guide", "Explore", "general-purpose", "Plan", "statusline-setup")
"""The agents that are known to need no file."""

_FLAGS = (
    *("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    *("--strict-mcp-config", "--no-session-persistence"),
)
_QUESTIONS = "".join(
    json.dumps({"type": "control_request", "request_id": kind, "request": {"subtype": kind}}) + "\n"
    for kind in ("initialize", "get_settings")
)
_ANSWER_S = 15


class Loaded(NamedTuple):
    agents: dict[str, str]
    """Each agent's description, by its name."""
    sources: dict[str, dict[str, Any]]
    """The settings in force, by claude's name for their source, weakest first."""
    errors: dict[str, str]
    """What is wrong with a settings file, by its path."""


class Asker(NamedTuple):
    """A `claude`, and where and how it would be launched."""

    claude: str
    cwd: str
    env: Mapping[str, str]
    flags: Sequence[str] = ()
    settings: Mapping[str, Any] = {}

    @classmethod
    def of(cls, profile: Profile, env: Mapping[str, str]) -> "Asker":
        flags = scope_of(profile, env).loading_flags()
        env = worker_environment(profile, profile.baseline, env)
        return cls(profile.claude, profile.cwd, env, flags, profile.claude_settings)

    def ask(self) -> Loaded | None:
        """None if it gives no answer."""
        settings = dict(self.settings)
        # A value of another type is left for claude to object to.
        if isinstance(settings.get("disableAllHooks", False), bool):
            settings["disableAllHooks"] = True
        with (
            suppress(OSError),
            tempfile.NamedTemporaryFile("w") as given,
            tempfile.TemporaryFile() as printed,
        ):
            print(json.dumps(settings), file=given, flush=True)
            self._run(given.name, printed)
            printed.seek(0)
            return _loaded(printed.read(jsonlines.MAX_LINE_BYTES), given.name)
        return None

    def loads_alone(self, path: str) -> bool:
        """Whether that agent file loads. In its own place, another of its name may hide that."""
        with suppress(OSError), tempfile.TemporaryDirectory() as folder:
            alone = Asker(self.claude, folder, self.env, PROJECT_ONLY)
            agents = os.path.join(folder, ".claude", "agents")
            os.makedirs(agents)
            without = alone.ask()
            shutil.copy(path, agents)
            with_it = alone.ask()
            return bool(without and with_it and without.agents != with_it.agents)
        return False

    def _run(self, settings_file: str, printed: IO[bytes]) -> None:
        with subprocess.Popen(
            [self.claude, *_FLAGS, "--settings", settings_file, *self.flags],
            stdin=subprocess.PIPE,
            stdout=printed,
            stderr=subprocess.DEVNULL,
            cwd=self.cwd,
            env=self.env,
            start_new_session=True,
        ) as process:
            try:
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(_QUESTIONS.encode(), _ANSWER_S)
            finally:
                if process.poll() is None:  # the whole group, since it may be a wrapper script
                    os.killpg(process.pid, signal.SIGKILL)


def _loaded(printed: bytes, settings_file: str) -> Loaded | None:
    responses = [field(jsonlines.parse(line), dict, "response") for line in printed.splitlines()]
    answers = {field(one, str, "request_id"): field(one, dict, "response") for one in responses}
    agents = field(answers, list, "initialize", "agents")
    if not agents or not answers.get("get_settings"):
        return None
    errors: dict[str, str] = {}
    for error in field(answers, list, "get_settings", "errors"):
        path = field(error, str, "file")
        if os.path.basename(path) == os.path.basename(settings_file):
            path = GIVEN
        parts = field(error, str, "path"), field(error, str, "message")
        errors.setdefault(path, ": ".join(filter(None, parts)))
    sources = field(answers, list, "get_settings", "sources")
    return Loaded(
        {field(agent, str, "name"): field(agent, str, "description") for agent in agents},
        {field(source, str, "source"): field(source, dict, "settings") for source in sources},
        errors,
    )
