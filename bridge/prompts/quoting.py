"""Quotes a worker's or a program's words into a prompt, where they must stay plain text."""

import os
import re

# Claude Code attaches the file that `@path` names, also inside a code fence. It doesn't if a
# visible ASCII character comes before the `@`, as in an email address, or if no path follows.
_MENTION = r"(?<![!-~])@(?!@*[ \n])"
_ESCAPED = r"(?<![!-~])\\@"


def quote(tag: str, text: str) -> str:
    """Return `text` between a pair of tags that it can't close, with no `@path` left to attach."""
    name, text = tag, escape_mentions(text)
    while re.search(rf"</\s*{name}", text, re.I):
        name = f"{tag}-{os.urandom(4).hex()}"
    remark = "\n(In that quotation, `\\@` stands for `@`.)" if re.search(_ESCAPED, text) else ""
    return f"<{name}>\n{text}\n</{name}>{remark}"


def escape_mentions(text: str) -> str:
    """Put a backslash before each `@` that could attach a file. Doing it twice changes nothing."""
    return re.sub(_MENTION, r"\\@", text)
