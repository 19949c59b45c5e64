"""Detects, without running `claude`, that a profile's settings or agent files have changed."""

import os
import zlib
from collections.abc import Mapping
from contextlib import suppress

from bridge.claude.config.agent_search import definitions, plugin_definitions
from bridge.claude.config.read_file import read_file
from bridge.claude.config.search_paths import managed_paths, settings_paths
from bridge.claude.config.settings_files import LOADING_VARIABLES, is_on, scope_of
from bridge.model.profile import Profile


def fingerprint(profile: Profile, env: Mapping[str, str]) -> int | None:
    """Return a checksum of everything that decides what `claude` loads for this profile.

    Returns None if the profile involves no settings and no agent, so there is nothing to check.
    """
    scope = scope_of(profile, env)
    paths = settings_paths(scope) + managed_paths(scope)
    if not (paths or profile.agent or profile.claude_settings):
        return None
    facts: list[object] = [name for name in LOADING_VARIABLES if is_on(env.get(name))]
    for path in paths:
        facts.append(path)
        with suppress(OSError):
            facts.append(zlib.crc32(read_file(path)))
    if profile.agent:
        found = definitions(profile.agent, scope) or plugin_definitions(profile.agent, scope)
        facts += [(agent.path, agent.checksum) for agent in found]
    with suppress(OSError):  # Another version of claude may skip a file that this version loads.
        program = os.stat(profile.claude)
        facts += [program.st_size, program.st_mtime_ns]
    return zlib.crc32(ascii(facts).encode())
