"""The texts sent to workers, one file each. `{{name}}` marks a place that the bridge fills.

A place that stands alone between a pair of tags is a quotation. Put a worker's or a program's words
in such a place, or pass them through `quote`.
"""

import os
import re

from bridge.prompts.quoting import quote

EDITABLE = ("digest-request", "handoff", "reread")
"""The texts that `init --templates` installs for a project to change."""
_QUOTED_PLACE = r"<(?P<tag>\w+)>\s*\{\{\s*(?P<quoted>\w+)\s*\}\}\s*</(?P=tag)>"
_PLAIN_PLACE = r"\{\{\s*(?P<plain>\w+)\s*\}\}"


def built_in(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), f"{name}.md"), encoding="utf-8") as file:
        return file.read()


def fill(template: str, **values: object) -> str:
    """Fill a template and drop its stamp, in one pass so that no value is read as a place."""

    def filled(place: re.Match[str]) -> str:
        name = (place["quoted"] or place["plain"]).lower()
        if name not in values:
            return place[0]
        return quote(place["tag"], str(values[name])) if place["tag"] else str(values[name])

    text = re.sub(r"<!-- phanes-template [^\n]*-->\n?", "", template).strip()
    return re.sub(f"{_QUOTED_PLACE}|{_PLAIN_PLACE}", filled, text)
