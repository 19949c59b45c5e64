"""Move the permission rules in each profile's flags and settings to its `allow` and `disallow`."""

import json
import re
import sqlite3
from typing import Any

_FLAGS = {
    "--allowedTools": "allow",
    "--allowed-tools": "allow",
    "--disallowedTools": "disallow",
    "--disallowed-tools": "disallow",
}


def apply(connection: sqlite3.Connection) -> None:
    for handle_id, text in connection.execute("SELECT id, profile FROM handles").fetchall():
        gathered = json.dumps(_gathered(json.loads(text)))
        connection.execute("UPDATE handles SET profile = ? WHERE id = ?", [gathered, handle_id])


def _gathered(profile: dict[str, Any]) -> dict[str, Any]:
    rules = {name: list(profile.get(name, [])) for name in ("allow", "disallow")}
    flags, listing = [], None
    for word in profile["flags"]:
        value = word
        if re.match(r"-[\w-]+(=|$)", word):
            flag, _, value = word.partition("=")
            listing = _FLAGS.get(flag)
        if listing:
            rules[listing] += re.findall(r"(?:[^\s,(]|\([^)]*\)?)+", value)
        else:
            flags.append(word)
    settings = profile["claude_settings"]
    permissions = settings.pop("permissions", {})
    rules["allow"] += permissions.pop("allow", [])
    rules["disallow"] += permissions.pop("deny", [])
    if permissions:
        settings["permissions"] = permissions
    return profile | {"flags": flags} | {name: list(dict.fromkeys(rules[name])) for name in rules}
