"""Tells whether hooks other than the bridge's own may run in a worker's turn."""

from collections.abc import Mapping
from contextlib import suppress

from bridge.claude.config.read_file import read_file
from bridge.claude.config.settings_files import layers_of, scope_of
from bridge.model.profile import Profile


def may_run_hooks(profile: Profile, env: Mapping[str, str]) -> bool:
    """True if the settings, a plugin or the agent may bring a hook, which could edit any file."""
    scope = scope_of(profile, env)
    if any(map(scope.has, ("--plugin-dir", "--plugin-url"))):
        return True
    if profile.agent_file:
        with suppress(OSError):
            if b"\nhooks:" in read_file(profile.agent_file):
                return True
    layers = layers_of(profile, env)
    return any(layer.get("hooks") or layer.get("enabledPlugins") for layer in layers)
