"""Works out which account a worker's requests go to, so that a change can be refused."""

import re
from collections.abc import Mapping

from bridge.claude.config.fingerprint import checksum
from bridge.claude.config.settings_files import is_on, layers_of, variables_in_force
from bridge.model.profile import Profile

Account = dict[str, int]
"""A checksum for each variable that chooses the API or the kind of login. It holds no secret."""

_ADDRESS = re.compile(r"ANTHROPIC_(\w+_)?BASE_URL|ANTHROPIC_(VERTEX_PROJECT_ID|FOUNDRY_RESOURCE)")
_PROVIDER = re.compile(r"CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_\w+)")
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_USUAL_ADDRESS = "https://api.anthropic.com"


def account_of(profile: Profile, env: Mapping[str, str]) -> Account:
    """Return the account in this environment. A key counts only as set, since keys are rotated."""
    account = {}
    for name, value in variables_in_force(profile, env).items():
        value = value.strip().rstrip("/")
        if _ADDRESS.fullmatch(name) and value not in ("", _USUAL_ADDRESS):
            account[name] = checksum(value)
        elif (name in _KEYS and value) or (_PROVIDER.fullmatch(name) and is_on(value)):
            account[name] = 0
    if any(layer.get("apiKeyHelper") for layer in layers_of(profile, env)):
        account["apiKeyHelper"] = 0
    return account


def account_change(before: Account, now: Account) -> str | None:
    """Return in words how the account has changed, or None if it is the same."""
    changes = [
        f"{name} is "
        + ("now set" if name not in before else "different" if name in now else "no longer set")
        for name in sorted(before | now)
        if before.get(name) != now.get(name)
    ]
    return ", and ".join(changes) or None
