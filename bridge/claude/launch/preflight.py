"""Asks `claude` which agents and settings it loads, without calling a model.

This is needed because `claude` silently skips an agent file that it can't parse, and silently drops
a whole settings file if one value has the wrong type.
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

from bridge.claude.config.search_paths import root_flags
from bridge.claude.config.settings_files import given_settings, scope_of
from bridge.claude.launch.command import worker_environment
from bridge.claude.launch.rule_syntax import safe_spelling
from bridge.claude.launch.skills import skill_names
from bridge.claude.transcript import jsonlines
from bridge.claude.transcript.entries import Entry, field
from bridge.model.profile import Profile
from bridge.util.bounded_read import MIB

GIVEN = "--settings"
"""The name used in place of a path for the settings that the caller gave with `--settings`."""
PROJECT_ONLY = ("--setting-sources", "project")
BUILT_IN = ("claude", "claude-code-guide", "Explore", "general-purpose", "Plan", "statusline-setup")
"""The agents that are built into `claude` and need no file."""

_FLAGS = (
    *("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    *("--strict-mcp-config", "--no-session-persistence"),
)
_QUESTIONS = [
    {"type": "control_request", "request_id": kind, "request": {"subtype": kind}}
    for kind in ("initialize", "get_settings")
]
_SETTINGS_PREFIX = "phanes-bridge-settings-"


class Loaded(NamedTuple):
    """The agents and settings that `claude` says it has loaded."""

    agents: dict[str, str]
    """Each agent's description, by its name."""
    sources: dict[str, dict[str, Any]]
    """The settings in force, by claude's name for their source, weakest first."""
    errors: dict[str, str]
    """What is wrong with a settings file, by its path."""
    skills: frozenset[str] = frozenset()
    """The names that run a skill or a custom command."""
    took_root: bool = False
    """True if `claude` was given the preflight's `root`, and has that flag."""


class Preflight(NamedTuple):
    """Runs a `claude` with a worker's folder, environment and flags, to ask what it loads."""

    claude: str
    cwd: str
    env: Mapping[str, str]
    flags: Sequence[str] = ()
    settings: Mapping[str, Any] = {}
    root: Sequence[str] = ()
    """The flags that name the project's folder. They are left out if `claude` refuses them."""
    answer_s: float = 15

    @classmethod
    def of(cls, profile: Profile, env: Mapping[str, str]) -> "Preflight":
        scope, settings = scope_of(profile, env), _safely_spelt(given_settings(profile))
        env = worker_environment(profile, profile.baseline, env)
        return cls(
            profile.claude, profile.cwd, env, scope.loading_flags(), settings, root_flags(scope)
        )

    def ask(self) -> Loaded | None:
        """Return what `claude` loads, or None if it doesn't answer."""
        events = self._send(_QUESTIONS, ())
        if events is None:
            return self._replace(root=()).ask()
        loaded = _loaded(events)
        return loaded and loaded._replace(took_root=bool(self.root))

    def send(self, messages: Sequence[object], more_flags: Sequence[str] = ()) -> list[Entry]:
        """Give `claude` these messages, and return the events that it prints."""
        events = self._send(messages, more_flags)
        return self._replace(root=()).send(messages, more_flags) if events is None else events

    def _send(self, messages: Sequence[object], more_flags: Sequence[str]) -> list[Entry] | None:
        """Return the events, or None if `claude` says that it doesn't know the flag of `root`."""
        settings = dict(self.settings)
        # The user's hooks must not run. A value that isn't a bool stays, so that claude reports it.
        if isinstance(settings.get("disableAllHooks", False), bool):
            settings["disableAllHooks"] = True
        with (
            suppress(OSError),
            tempfile.NamedTemporaryFile("w", prefix=_SETTINGS_PREFIX) as given,
            tempfile.TemporaryFile() as printed,
            tempfile.TemporaryFile() as errors,
        ):
            print(json.dumps(settings), file=given, flush=True)
            flags = ["--settings", given.name, *self.root, *self.flags, *more_flags]
            self._run(flags, messages, printed, errors)
            errors.seek(0)
            if self.root and f"unknown option '{self.root[0]}'".encode() in errors.read(MIB):
                return None
            printed.seek(0)
            lines = printed.read(jsonlines.MAX_LINE_BYTES).splitlines()
            return list(filter(None, map(jsonlines.parse, lines)))
        return []

    def loads_alone(self, path: str) -> bool:
        """True if the agent file loads when it is copied into an empty project.

        In its real folder, another file with the same agent name could hide the result.
        """
        with suppress(OSError), tempfile.TemporaryDirectory() as folder:
            alone = Preflight(self.claude, folder, self.env, PROJECT_ONLY)
            agents = os.path.join(folder, ".claude", "agents")
            os.makedirs(agents)
            without = alone.ask()
            shutil.copy(path, agents)
            with_it = alone.ask()
            return bool(without and with_it and without.agents != with_it.agents)
        return False

    def is_built_in(self, agent: str) -> bool:
        """True if `claude` has the agent in an empty project too, with no plugin or settings."""
        if agent in BUILT_IN:
            return True
        with tempfile.TemporaryDirectory() as folder:
            bare = Preflight(self.claude, folder, self.env, PROJECT_ONLY).ask()
        return bool(bare and agent in bare.agents)

    def _run(
        self, flags: Sequence[str], messages: Sequence[object], out: IO[bytes], errors: IO[bytes]
    ) -> None:
        lines = "".join(json.dumps(message) + "\n" for message in messages)
        with subprocess.Popen(
            [self.claude, *_FLAGS, *flags],
            stdin=subprocess.PIPE,
            stdout=out,
            stderr=errors,
            cwd=self.cwd,
            env=self.env,
            start_new_session=True,
        ) as process:
            try:
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(lines.encode(), self.answer_s)
            finally:
                # Kill the whole group, since claude may be a wrapper script.
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)


def _safely_spelt(settings: dict[str, Any]) -> dict[str, Any]:
    rules = {
        kind: list(map(safe_spelling, field(settings, list, "permissions", kind)))
        for kind in ("deny", "ask")
    }
    return settings | {"permissions": settings["permissions"] | rules}


def _loaded(events: list[Entry]) -> Loaded | None:
    responses = [field(event, dict, "response") for event in events]
    answers = {field(one, str, "request_id"): field(one, dict, "response") for one in responses}
    agents = field(answers, list, "initialize", "agents")
    if not agents or not answers.get("get_settings"):
        return None
    errors: dict[str, str] = {}
    for error in field(answers, list, "get_settings", "errors"):
        path = field(error, str, "file")
        if os.path.basename(path).startswith(_SETTINGS_PREFIX):
            path = GIVEN
        parts = field(error, str, "path"), field(error, str, "message")
        errors.setdefault(path, ": ".join(filter(None, parts)))
    sources = field(answers, list, "get_settings", "sources")
    return Loaded(
        {field(agent, str, "name"): field(agent, str, "description") for agent in agents},
        {field(source, str, "source"): field(source, dict, "settings") for source in sources},
        errors,
        skill_names(field(answers, list, "initialize", "commands")),
    )
