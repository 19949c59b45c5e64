"""Makes `claude` send a system prompt that has changed since its session began.

Newer releases record a session's first system prompt, and send it again whatever the flags say.
"""

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress

from bridge.claude.config.fingerprint import checksum, content_of
from bridge.claude.launch.command import without_parent
from bridge.claude.launch.flags import by_name
from bridge.model.profile import Profile

SEND_AFRESH = ("--system-prompt-snapshot", "off")
_TEXT_FLAGS = (
    "--system-prompt",
    "--append-system-prompt",
    "--exclude-dynamic-system-prompt-sections",
)
_FILE_FLAGS = ("--system-prompt-file", "--append-system-prompt-file")
_ANSWER_S = 15


def prompt_checksum(profile: Profile, agent_checksum: int | None) -> int:
    """Return a checksum of the caller's part in the system prompt."""
    flags = by_name(profile.flags)
    paths = [path for flag in _FILE_FLAGS for path in flags.get(flag, [])[1:]]
    return checksum(
        profile.agent,
        agent_checksum,
        [flags.get(flag) for flag in _TEXT_FLAGS],
        [content_of(os.path.join(profile.cwd, path)) for path in paths],
        profile.claude_settings.get("outputStyle"),
    )


def recorded_checksum(profile: Profile) -> int:
    """Return the checksum of the system prompt that the profile's session began with."""
    return profile.session_prompt or prompt_checksum(profile, profile.agent_checksum)


def records_prompts(claude: str, env: Mapping[str, str]) -> bool | None:
    """True if this `claude` has the flag `SEND_AFRESH`, and None if it doesn't answer.

    A release without the flag needs none.
    """
    with suppress(OSError, subprocess.SubprocessError):
        usage = subprocess.check_output(
            [claude, "--help"],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=without_parent(env),
            timeout=_ANSWER_S,
        )
        return SEND_AFRESH[0].encode() in usage
    return None
