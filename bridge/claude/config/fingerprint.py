"""Detects, without running `claude`, that a profile's settings or agent files have changed."""

import os
import re
import stat
import zlib
from collections.abc import Mapping
from contextlib import suppress

from bridge.claude.config.agent_search import definitions, plugin_definitions
from bridge.claude.config.read_file import read_file
from bridge.claude.config.search_paths import managed_paths, root_flags, settings_paths
from bridge.claude.config.settings_files import LOADING_VARIABLES, given_settings, is_on, scope_of
from bridge.model.profile import Profile

# `claude` drops some rules of these forms, so it is asked about them.
_DOUBTFUL_RULE = re.compile(r":\*[^)]|^Web\w+\((?!domain:)|^mcp__.*\(")


def fingerprint(profile: Profile, env: Mapping[str, str]) -> int | None:
    """Return a checksum of everything that decides what `claude` loads for this profile.

    Returns None if the profile involves no settings and no agent, so there is nothing to check.
    """
    scope = scope_of(profile, env)
    paths = settings_paths(scope) + managed_paths(scope)
    has_doubtful_rule = any(map(_DOUBTFUL_RULE.search, profile.disallow))
    if not (paths or profile.agent or profile.claude_settings or has_doubtful_rule):
        return None
    agents = []
    if profile.agent:
        agents = definitions(profile.agent, scope) or plugin_definitions(profile.agent, scope)
    return checksum(
        [name for name in LOADING_VARIABLES if is_on(env.get(name))],
        scope.loading_flags() + root_flags(scope),
        given_settings(profile),
        [(path, content_of(path)) for path in paths],
        [(agent.path, agent.checksum) for agent in agents],
        file_facts(profile.claude),  # Another version may skip a file that this version loads.
    )


def checksum(*facts: object) -> int:
    return zlib.crc32(ascii(facts).encode())


def content_of(path: str) -> int | None:
    """Return a checksum of a file's content, or None if it can't be read."""
    with suppress(OSError, ValueError):
        return zlib.crc32(read_file(path))
    return None


def file_facts(path: str) -> object:
    """Return a value that changes when a file is written, without reading it."""
    with suppress(OSError, ValueError):
        status = os.stat(path)
        return stat.S_ISDIR(status.st_mode) or (status.st_size, status.st_mtime_ns)
    return None
