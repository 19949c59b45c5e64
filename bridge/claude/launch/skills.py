"""Tells skills and custom commands from Claude Code's own commands, in the list that it gives."""

import re
from collections.abc import Sequence
from typing import Any

from bridge.claude.transcript.entries import field

# The list doesn't say which of the built-in commands are only prompts. These are.
_BUILT_IN_SKILLS = ("code-review", "init", "review", "security-review", "simplify", "verify")
# An old release marks no command as built in, but it names the source of a custom one.
_SOURCE = re.compile(r"\((?:project|user|managed)\b[^()]*\)$")


def skill_names(commands: Sequence[Any]) -> frozenset[str]:
    """Return the names and aliases that run a skill or a custom command, and nothing else."""
    marks_built_in = any(field(command, bool, "builtin") for command in commands)
    skills: set[str] = set()
    others: set[str] = set()
    for command in commands:
        name = field(command, str, "name")
        if marks_built_in:
            is_custom = not field(command, bool, "builtin")
        else:
            is_custom = ":" in name or bool(_SOURCE.search(field(command, str, "description")))
        names = skills if is_custom or name in _BUILT_IN_SKILLS else others
        names.update([name, *map(str, field(command, list, "aliases"))])
    return frozenset(skills - others)
