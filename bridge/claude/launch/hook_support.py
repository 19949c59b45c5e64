"""Checks whether `claude` will run the bridge's hooks, since it skips them without any message."""

import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress

from bridge.claude.config.settings_files import hook_switch, suspected_hook_switch
from bridge.claude.launch.command import without_parent
from bridge.claude.launch.preflight import Loaded, Preflight
from bridge.model.profile import Profile

# This is the oldest version known to run the approval hook with -p. Version 2.1.220 does not.
_FIRST_TO_ASK = (2, 1, 294)
_ANSWER_S = 15


def why_hooks_are_off(profile: Profile, env: Mapping[str, str]) -> str | None:
    """Return a short reason why hooks are off, or None if they will run.

    If a settings file turns hooks off, `claude` is asked, because it may ignore or override that
    file.
    """
    if reason := hook_switch(profile, env, [], []):
        return reason
    if not suspected_hook_switch(profile, env):
        return None
    return hook_switch_in(Preflight.of(profile, env).ask(), profile, env)


def hook_switch_in(loaded: Loaded | None, profile: Profile, env: Mapping[str, str]) -> str | None:
    """Return what turns hooks off in what `claude` has loaded, or else in the files."""
    if not loaded:
        return suspected_hook_switch(profile, env)
    # The preflight turns hooks off through --settings, so that source is left out.
    sources = {name: found for name, found in loaded.sources.items() if name != "flagSettings"}
    managed = sources.pop("policySettings", {})
    return hook_switch(profile, env, list(sources.values()), [managed])


def why_approvals_fail(profile: Profile, env: Mapping[str, str]) -> str | None:
    """Return a short reason why `claude` won't call the approval hook, or None if it will."""
    if profile.permission_mode == "dontAsk":
        return "its permission mode is dontAsk"
    if reason := why_hooks_are_off(profile, env):
        return f"hooks are off: {reason}"
    with suppress(OSError, subprocess.SubprocessError):
        printed = subprocess.run(
            [profile.claude, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=without_parent(env),
            timeout=_ANSWER_S,
        ).stdout
        found = re.match(rb"(\d+)\.(\d+)\.(\d+)", printed)
        if found and tuple(map(int, found.groups())) < _FIRST_TO_ASK:
            return f"Claude Code {found[0].decode()} is too old for approvals"
    return None
