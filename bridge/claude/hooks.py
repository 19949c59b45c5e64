"""Whether the hooks in the bridge's own `--settings` file would run. If not, nothing says so."""

from collections.abc import Mapping

from bridge.claude.settings_files import hook_switch, suspected_hook_switch
from bridge.rules.profile import Profile


def why_hooks_are_off(profile: Profile, env: Mapping[str, str]) -> str | None:
    """A short reason, or None if they will run.

    `claude` is asked only when a file has a switch for them, since it may drop or override that.
    """
    if reason := hook_switch(profile, env, [], []):
        return reason
    suspected = suspected_hook_switch(profile, env)
    if not suspected:
        return None
    from bridge.claude.preflight import Asker

    loaded = Asker.of(profile, env).ask()
    if not loaded:
        return suspected
    # The question itself turns hooks off in the flag's settings.
    sources = {name: found for name, found in loaded.sources.items() if name != "flagSettings"}
    managed = sources.pop("policySettings", {})
    return hook_switch(profile, env, list(sources.values()), [managed])
