"""Asking `claude` whether it takes a caller's settings. No model is called.

One value of a wrong type makes it drop the whole file without a word: the caller's deny rules, and
the effort pin and the digest's block that are merged with them.
"""

import json
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress

from bridge.claude import jsonlines
from bridge.claude.command import worker_environment
from bridge.claude.entries import field
from bridge.rules.profile import Profile

_QUESTION = {"type": "control_request", "request_id": "1", "request": {"subtype": "get_settings"}}
_FLAGS = (
    *("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    *("--setting-sources", "", "--strict-mcp-config", "--no-session-persistence"),
)
_ANSWER_S = 15


def settings_fault(profile: Profile, env: Mapping[str, str]) -> str | None:
    """Why `claude` would drop the launch's settings. None if it takes them, or doesn't say."""
    settings = profile.claude_settings
    if isinstance(settings.get("disableAllHooks", False), bool):
        settings = settings | {"disableAllHooks": True}
    with suppress(OSError, subprocess.SubprocessError), tempfile.NamedTemporaryFile("w") as file:
        print(json.dumps(settings), file=file, flush=True)
        printed = subprocess.run(
            [profile.claude, *_FLAGS, "--settings", file.name],
            input=f"{json.dumps(_QUESTION)}\n".encode(),
            capture_output=True,
            cwd=profile.cwd,
            env=worker_environment(profile, profile.baseline, env),
            timeout=_ANSWER_S,
        ).stdout
        for line in printed.splitlines():
            answer = field(jsonlines.parse(line), dict, "response", "response")
            sources = [field(source, str, "source") for source in field(answer, list, "sources")]
            for error in field(answer, list, "errors") if "flagSettings" not in sources else ():
                return f"{field(error, str, 'path')}: {field(error, str, 'message')}"
    return None
