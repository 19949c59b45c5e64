"""Printing the findings of `doctor` and `agents check`, as text or JSON."""

from bridge.cli.render import output
from bridge.model.errors import Exit
from bridge.model.findings import Finding, Level


def print_findings(findings: list[Finding], as_json: bool) -> Exit:
    sound = all(finding.level is not Level.FAULT for finding in findings)
    if as_json:
        output.json({"ok": sound, "findings": findings})
    else:
        for finding in findings:
            where = f"{finding.file}: " if finding.file else ""
            output.line(f"{finding.level:<8}{finding.check:<10}{where}{finding.message}")
            if finding.fix:
                output.line(f"{'':<18}fix: {finding.fix}")
    return Exit.OK if sound else Exit.FAILED
