"""Printing the findings of `doctor` and `agents check`, as text or JSON."""

import shutil
import sys
import textwrap

from bridge.cli.render import output
from bridge.model.errors import Exit
from bridge.model.findings import Finding, Level

_INDENT = " " * 18


def print_findings(findings: list[Finding], as_json: bool) -> Exit:
    sound = all(finding.level is not Level.FAULT for finding in findings)
    if as_json:
        output.json({"ok": sound, "findings": findings})
    else:
        width = shutil.get_terminal_size().columns if output.is_terminal(sys.stdout) else None
        for finding in findings:
            where = f"{finding.file}: " if finding.file else ""
            head = f"{finding.level:<8}{finding.check:<10}"
            output.line(_wrapped(head, f"{where}{finding.message}", width))
            if finding.fix:
                output.line(_wrapped(_INDENT, f"fix: {finding.fix}", width))
    return Exit.OK if sound else Exit.FAILED


def _wrapped(head: str, words: str, width: int | None) -> str:
    if width is None:
        return head + words
    return textwrap.fill(
        words,
        width,
        initial_indent=head,
        subsequent_indent=_INDENT,
        break_long_words=False,
        break_on_hyphens=False,
    )
