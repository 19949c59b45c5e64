"""Finds what restricts a worker in Claude Code's settings, even in a file that is not valid."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from bridge.claude.config.read_file import read_file
from bridge.util.text import one_line, text_and_encoding

# These keys list the rules that forbid a call. They count in a wrong place or spelling too.
_RULE_KEYS = {"deny": "deny", "disallowedtools": "deny", "ask": "ask"}
_OTHER_KEYS = (
    "allowedMcpServers",
    "apiKeyHelper",
    "availableModels",
    "deniedMcpServers",
    "disabledMcpjsonServers",
    "env.ANTHROPIC_BASE_URL",
    *(f"env.ANTHROPIC_{provider}_BASE_URL" for provider in ("BEDROCK", "FOUNDRY", "VERTEX")),
    *(f"env.CLAUDE_CODE_USE_{provider}" for provider in ("BEDROCK", "FOUNDRY", "MANTLE", "VERTEX")),
    "hooks.PreToolUse",
    "hooks.UserPromptSubmit",
    "permissions.defaultMode",
    "permissions.disableBypassPermissionsMode",
    "sandbox.enabled",
    "sandbox.filesystem.denyRead",
    "sandbox.filesystem.denyWrite",
    "sandbox.network.deniedDomains",
)
_OTHER_KEYS_BY_LOWER_CASE = {key.lower(): key for key in _OTHER_KEYS}
_HARMLESS = ("acceptEdits", "auto", "bypassPermissions", "default", "", False, None)
# Of an object in a list, these keys say which hook or server it is.
_NAMING_KEYS = ("hooks", "command", "prompt", "url", "serverName", "serverUrl")
# A key counts unless its list is empty. A rule such as `Bash(cargo deny:*)` holds no key.
_KEY_IN_TEXT = re.compile(
    r"\b(deny|ask|disallowedTools|{})[\"']?\s*+:\s*+(?!\[\s*\]|\*)"
    r"|\bsandbox[\"']?\s*+:(?>[\s\S]{{0,2000}}?\benabled)\W+true|\bdefaultMode\W+(?:plan|dontAsk)".format(
        "|".join(
            key.rpartition(".")[2]
            for key in _OTHER_KEYS
            if key not in ("sandbox.enabled", "permissions.defaultMode")
        )
    ),
    re.IGNORECASE,
)


class Restriction(NamedTuple):
    """One permission rule, or one value of another key that restricts a worker."""

    key: str
    value: str

    @property
    def is_rule(self) -> bool:
        return self.key in _RULE_KEYS

    def __str__(self) -> str:
        """Name the restriction. Only a rule's value is shown, since others may hold secrets."""
        if self.is_rule and self.value:
            return f"the `{self.key}` rule {one_line(self.value, 80)}"
        return f"the `{self.key}`"


class _Pairs(list[tuple[str, Any]]):
    """A JSON object in which a key may repeat."""


def restrictions_in(settings: Mapping[str, Any]) -> list[Restriction]:
    return _in_json(json.dumps(settings))


def restrictions_in_file(path: str) -> tuple[list[Restriction], bool]:
    """Return the restrictions that a file's author meant, and whether the file is valid JSON."""
    try:
        text = text_and_encoding(read_file(path), errors="replace")[0]
    except PermissionError:
        return [Restriction("permissions", "")], False  # it may well have some
    except OSError:
        return [], False
    try:
        return _in_json(text), True
    except (ValueError, RecursionError):
        found = _KEY_IN_TEXT.search(text)
        return [Restriction(re.split(r"\W", found[0])[0], "")] if found else [], False


def _in_json(text: str) -> list[Restriction]:
    found = []
    for keys, value in _entries(json.loads(text, object_pairs_hook=_Pairs)):
        if keys[0] != "env" and (kind := _RULE_KEYS.get(re.sub("[_-]", "", keys[-1].lower()))):
            if len(keys) == 1 or keys[0].lower().startswith("permission"):
                found += [Restriction(kind, rule) for rule in _values(value)]
        elif key := _OTHER_KEYS_BY_LOWER_CASE.get(".".join(keys).lower()):
            found += [Restriction(key, one) for one in _values(value)]
    return found


def _entries(settings: object, levels: int = 3) -> Iterator[tuple[tuple[str, ...], object]]:
    """Yield the keys of the first levels, with their values."""
    for key, value in settings if levels and isinstance(settings, _Pairs) else ():
        yield (key,), value
        yield from (((key, *inner), item) for inner, item in _entries(value, levels - 1))


def _values(value: object) -> Iterator[str]:
    if isinstance(value, _Pairs):
        value = [item for key, item in value if key in _NAMING_KEYS]
    if isinstance(value, list):
        for item in value:
            yield from _values(item)
    elif value not in _HARMLESS:
        yield str(value)
