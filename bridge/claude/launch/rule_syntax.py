"""Spells permission rules so that every release of `claude` reads them as they were meant."""

import re
from collections.abc import Iterable

from bridge.claude.launch.flags import split_rules

_FILE_RULE = re.compile(r"(Read|Edit|Write|MultiEdit|NotebookEdit|Glob|Grep)\((.+)\)", re.S)


def with_safe_spellings(rules: Iterable[str]) -> list[str]:
    """Return the rules, each followed by its safe spelling if that differs."""
    return list(dict.fromkeys(one for rule in rules for one in (rule, safe_spelling(rule))))


def safe_spelling(rule: str) -> str:
    """Put the wildcard `?` in place of each character of a path that `claude` can't match.

    No release matches an escaped `?` or backslash. An old release drops a rule with an unpaired
    bracket, and on the command line any closing bracket ends the rule.
    """
    if not (match := _FILE_RULE.fullmatch(rule)):
        return rule
    path = re.sub(r"(\\[*\[\]])|\\[\\?()]|[()\n]", lambda found: found[1] or "?", match[2])
    return f"{match[1]}({path})"


def fits_a_list(rule: str) -> bool:
    """False for a rule that `claude` would split or misread on its command line."""
    return split_rules(rule) == [rule] and not re.search(r"^-|[\0\ud800-\udfff]", rule)
