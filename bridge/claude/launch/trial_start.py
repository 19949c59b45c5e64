"""Starts `claude` with a worker's plugins, MCP servers and model, to see whether it gets them.

`claude` goes on without a plugin or a server that fails, and replaces a model that its settings
forbid. It says so only at the start of a turn, so the trial takes a turn that calls no model.
"""

import os
import re
from collections.abc import Iterator, Mapping
from tempfile import TemporaryDirectory

from bridge.claude.config.fingerprint import checksum, file_facts
from bridge.claude.config.settings_files import layers_of
from bridge.claude.launch import mcp_config
from bridge.claude.launch.flags import by_name
from bridge.claude.launch.preflight import Preflight
from bridge.claude.outcome.replaced_model import replaced_model
from bridge.claude.transcript.entries import Entry, field
from bridge.model.profile import Profile
from bridge.util.text import one_line

# Either the local command or `shouldQuery` alone keeps the message from the model.
_MESSAGE = {"type": "user", "shouldQuery": False, "message": {"role": "user", "content": "/cost"}}
_PLUGIN_FILES = (".claude-plugin/plugin.json", "hooks/hooks.json", ".mcp.json")
_START_S = 45  # `claude` waits 30 seconds for a server.


def fingerprint(profile: Profile, env: Mapping[str, str], model: str | None) -> int | None:
    """Return a checksum of what a trial depends on, or None if there is nothing to try."""
    flags = by_name(profile.flags)
    layers = layers_of(profile, env)
    allowed = [layer["availableModels"] for layer in layers if "availableModels" in layer]
    allowed += flags.get("--managed-settings", [])
    if not (flags.keys() & {"--mcp-config", "--plugin-dir", "--plugin-url"} or (model and allowed)):
        return None
    servers = mcp_config.servers(profile)
    paths = [profile.claude]
    for folder in flags.get("--plugin-dir", [])[1:]:
        paths += [folder, *(os.path.join(folder, name) for name in _PLUGIN_FILES)]
    for server in servers.values():
        paths += map(str, [field(server, str, "command"), *field(server, list, "args")])
    files = [file_facts(os.path.join(profile.cwd, path)) for path in paths]
    return checksum(profile.cwd, profile.flags, model, allowed, servers, files)


def what_is_missing(
    profile: Profile, env: Mapping[str, str], model: str | None
) -> list[str] | None:
    """Return why a worker would lack its model, or a plugin or server that its flags name.

    Returns None if `claude` doesn't answer.
    """
    with TemporaryDirectory() as folder:
        servers = by_name(mcp_config.in_files(profile.flags, folder)).get("--mcp-config", [])
        flags = [*servers, *(["--model", model] if model else [])]
        events = Preflight.of(profile, env)._replace(answer_s=_START_S).send([_MESSAGE], flags)
    return list(_missing(events, model, mcp_config.servers(profile))) if events else None


def has_tool(profile: Profile, env: Mapping[str, str], name: str) -> bool:
    """False if `claude` says that it has no tool of that name."""
    events = Preflight.of(profile, env).send([_MESSAGE], ["--tools", name])
    return all(event.get("tools") for event in events if event.get("subtype") == "init")


def plugin_folders(preflight: Preflight, plugin: str) -> list[str]:
    """Return the folders from which `claude` says that it loads a plugin."""
    return [
        field(loaded, str, "path")
        for event in preflight.send([_MESSAGE])
        for loaded in field(event, list, "plugins")
        if field(loaded, str, "name") == plugin
    ]


def _missing(events: list[Entry], model: str | None, servers: Entry) -> Iterator[str]:
    for event in events:
        if model and (cause := replaced_model(event)):
            yield cause
        if event.get("subtype") != "init":
            continue
        for error in field(event, list, "plugin_errors"):
            if re.search(r"^inline\[|@inline$", field(error, str, "plugin")):
                yield f"a plugin does not load: {one_line(field(error, str, 'message'), 300)}"
        for error in field(event, list, "mcp_server_errors"):
            yield f"--mcp-config is not valid: {one_line(field(error, str, 'message'), 300)}"
        for server in field(event, list, "mcp_servers"):
            name, status = field(server, str, "name"), field(server, str, "status")
            # `claude` may connect to a remote server later. An old release, which names no
            # `source`, doesn't wait long for a local one either.
            was_awaited = field(server, str, "source") and field(servers, str, name, "command")
            if status in ("failed", "needs-auth") or (status == "pending" and was_awaited):
                yield mcp_config.failure(name)
