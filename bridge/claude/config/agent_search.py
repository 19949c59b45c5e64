"""Finding the definitions that an agent's name may stand for."""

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
"""The `path` of an agent that this flag defines."""


def definitions(name: str, scope: Scope) -> list[AgentFile]:
    """Strongest first. A file is known by the name in its frontmatter, whatever it is called."""
    if inline := _inline(name, scope):
        return [inline]
    files = (agent for folder in agent_folders(scope) for agent in _agents_in(folder))
    return [agent for agent in files if agent.name == name]


def plugin_definitions(name: str, scope: Scope) -> list[AgentFile]:
    """`name` is `PLUGIN:AGENT`, or the agent's part alone. There a file needs no `name`."""
    *prefix, short = name.split(":")
    found = []
    for root in _plugin_roots(scope):
        manifest = read_object(os.path.join(root, ".claude-plugin", "plugin.json"))
        plugin = field(manifest, str, "name")
        if prefix and plugin and plugin != prefix[0]:
            continue
        for agent in _agents_in(os.path.join(root, "agents")):
            if short == (agent.name or os.path.basename(agent.path).removesuffix(".md")):
                found.append(agent)
    return found


def _agents_in(folder: str) -> Iterator[AgentFile]:
    for path in list_agents(folder).paths:
        with suppress(OSError):
            yield read_agent(path)


def _inline(name: str, scope: Scope) -> AgentFile | None:
    for value in scope.values(INLINE)[-1:]:
        try:
            agents = json.loads(value)
        except (ValueError, RecursionError):
            agents = read_object(os.path.join(scope.cwd, value))
        if definition := field(agents, dict, name):
            fields = {key.lower(): field(definition, str, key) for key in definition}
            return AgentFile(INLINE, fields, zlib.crc32(json.dumps(definition).encode()))
    return None


def _plugin_roots(scope: Scope) -> list[str]:
    roots = [os.path.join(scope.cwd, given) for given in scope.values("--plugin-dir")]
    installed = read_object(os.path.join(scope.home, "plugins", "installed_plugins.json"))
    for plugin in field(installed, dict, "plugins"):
        copies = field(installed, list, "plugins", plugin)
        roots += [field(copy, str, "installPath") for copy in copies]
    return list(filter(os.path.isdir, dict.fromkeys(roots)))
