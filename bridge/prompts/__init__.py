"""The texts sent to workers, one file each. `{{name}}` marks a place that the bridge fills."""

import os
import re

EDITABLE = ("digest-request", "handoff", "reread")
"""The texts that `init --templates` installs for a project to change."""


def built_in(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), f"{name}.md"), encoding="utf-8") as file:
        return file.read()


def fill(template: str, **values: object) -> str:
    """The template less its stamp, filled in one pass so that a value is never read as a place."""
    if "<!--" not in template and "{{" not in template:  # most turns, which compile no pattern
        return template.strip()
    text = re.sub(r"<!-- phanes-template [^\n]*-->\n?", "", template).strip()
    return re.sub(r"\{\{\s*(\w+)\s*\}\}", lambda m: str(values.get(m[1].lower(), m[0])), text)
