"""Finds the definitions that an agent's name may refer to."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress

from bridge.claude.config.agent_files import AgentFile, list_agents, read_agent
from bridge.claude.config.read_file import read_object
from bridge.claude.config.search_paths import Scope, agent_folders
from bridge.claude.transcript.entries import field

INLINE = "--agents"
"""The `path` of an agent that is defined by the `--agents` flag and not by a file."""


def definitions(name: str, scope: Scope) -> list[AgentFile]:
    """Return the definitions of an agent, highest precedence first.

    A file matches by the `name` in its frontmatter, whatever the file is called.
    """
    if inline := _inline(name, scope):
        return [inline]
    files = (agent for folder in agent_folders(scope) for agent in _agents_in(folder))
    return [agent for agent in files if agent.name == name]


def plugin_definitions(name: str, scope: Scope) -> list[AgentFile]:
    """Return the definitions of an agent in plugins.

    `name` is `PLUGIN:AGENT` or just `AGENT`. A plugin's file without a `name` matches by file name.
    """
    prefix = name.split(":")[:-1]
    found = []
    for root in _plugin_roots(scope):
        manifest = read_object(os.path.join(root, ".claude-plugin", "plugin.json"))
        plugin = field(manifest, str, "name")
        if prefix and plugin and plugin != prefix[0]:
            continue
        # The places that a manifest names replace the usual folder.
        named = field(manifest, list, "agents") or [field(manifest, str, "agents") or "agents"]
        for place in map(str, named):
            found += definitions_below(os.path.normpath(os.path.join(root, place)), name)
    return found


def definitions_below(place: str, name: str) -> list[AgentFile]:
    """Return the definitions of a plugin's agent in a file, or anywhere below a folder."""
    short = name.rpartition(":")[2]
    return [
        agent
        for agent in _agents_in(place)
        if short == (agent.name or os.path.basename(agent.path).removesuffix(".md"))
    ]


def _agents_in(place: str) -> Iterator[AgentFile]:
    for path in [place] if os.path.isfile(place) else list_agents(place).paths:
        with suppress(OSError):
            yield read_agent(path)


def _inline(name: str, scope: Scope) -> AgentFile | None:
    given = scope.values(INLINE)
    if not given:
        return None
    try:
        agents = json.loads(given[-1])
    except (ValueError, RecursionError):
        agents = read_object(os.path.join(scope.cwd, given[-1]))
    definition = field(agents, dict, name)
    if not definition:
        return None
    fields = {
        key.lower(): value if isinstance(value, str) else json.dumps(value)
        for key, value in definition.items()
        if value is not None
    }
    return AgentFile(INLINE, fields, zlib.crc32(json.dumps(definition).encode()))


def _plugin_roots(scope: Scope) -> list[str]:
    roots = [os.path.join(scope.cwd, given) for given in scope.values("--plugin-dir")]
    installed = read_object(os.path.join(scope.home, "plugins", "installed_plugins.json"))
    for plugin in field(installed, dict, "plugins"):
        copies = field(installed, list, "plugins", plugin)
        roots += [field(copy, str, "installPath") for copy in copies]
    return list(filter(os.path.isdir, dict.fromkeys(roots)))
