"""Works out which account a worker's requests go to, so that a change can be refused."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

from bridge.claude.config.fingerprint import checksum
from bridge.claude.config.read_file import read_file
from bridge.claude.config.search_paths import state_path
from bridge.claude.config.settings_files import is_on, layers_of, variables_in_force
from bridge.claude.transcript.entries import field
from bridge.model.profile import Profile

Account = dict[str, int]
"""A checksum of the login, and of each variable that chooses the API. It holds no secret."""

LOGIN = "the login of claude"

_ADDRESS = re.compile(r"ANTHROPIC_(\w+_)?BASE_URL|ANTHROPIC_(VERTEX_PROJECT_ID|FOUNDRY_RESOURCE)")
_PROVIDER = re.compile(r"CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_\w+)")
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"
_LOGIN_KEYS = ("accountUuid", "organizationUuid")
_USUAL_ADDRESS = "https://api.anthropic.com"


def account_of(profile: Profile, env: Mapping[str, str]) -> Account:
    """Return the account in this environment. A key counts only as set, since keys are rotated."""
    account, variables = {}, variables_in_force(profile, env)
    for name, value in variables.items():
        value = value.strip().rstrip("/")
        if _ADDRESS.fullmatch(name) and value not in ("", _USUAL_ADDRESS):
            account[name] = checksum(value)
        elif (name in _KEYS and value) or (_PROVIDER.fullmatch(name) and is_on(value)):
            account[name] = 0
    if any(layer.get("apiKeyHelper") for layer in layers_of(profile, env)):
        account["apiKeyHelper"] = 0
    if not all(map(_ADDRESS.fullmatch, account)):  # a key or a provider beats any login
        return account
    if variables.get(_TOKEN):
        account[_TOKEN] = 0
    elif login := _login_in(state_path(profile.config_dir, env)):
        account[LOGIN] = checksum(login)
    return account


def _login_in(path: str) -> list[str]:
    """Return the ids of the user and the organization. Only that part of the file is parsed."""
    with suppress(OSError, ValueError, RecursionError):
        if found := re.search(rb'(?s)"oauthAccount"\s*:\s*(.{1,65536})', read_file(path)):
            login = json.JSONDecoder().raw_decode(found[1].decode(errors="replace"))[0]
            return list(filter(None, (field(login, str, key) for key in _LOGIN_KEYS)))
    return []


def account_change(before: Account, now: Account) -> str | None:
    """Return in words how the account has changed, or None if it is the same.

    A login that is missing on one side is no change: `claude` fails by itself without one.
    """
    changes = [
        f"{name} is "
        + ("now set" if name not in before else "different" if name in now else "no longer set")
        for name in sorted(before | now)
        if before.get(name) != now.get(name)
        and (name != LOGIN or name in before.keys() & now.keys())
    ]
    return ", and ".join(changes) or None
