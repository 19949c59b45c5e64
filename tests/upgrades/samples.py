"""Unpacks the projects that earlier releases wrote. `make_samples.py` makes them."""

import json
import re
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from tests.support.workspace import SAMPLES

RELEASES = {1: "8a6ae6a", 2: "a66e64d"}
"""The commit of each release, by its ledger's format."""
FOLDER = Path("/tmp/phanes-bridge-sample-project")
"""Where a sample was made. The name is longer than that of any test's folder."""
CLAUDE = "/opt/claude"


def archive(ledger_format):
    return SAMPLES / f"format-{ledger_format}.tar.xz"


def unpack(ledger_format, workspace):
    """Put a sample in the workspace's place. Returns [command, JSON] as its release printed it."""
    folder = workspace.root.parent
    with tarfile.open(archive(ledger_format)) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(folder)
    (transcripts := folder / "h/.claude/projects").mkdir(parents=True, exist_ok=True)
    for path in list(transcripts.iterdir()):
        path.rename(path.with_name(path.name.replace(_slug(FOLDER), _slug(folder))))
    claude = workspace.env["PHANES_BRIDGE_CLAUDE"]
    replace_texts(folder, {str(FOLDER): str(folder), _slug(FOLDER): _slug(folder), CLAUDE: claude})
    return json.loads((folder / "printed.json").read_text())


def replace_texts(folder, replacements):
    """Replace texts in the ledger and in every text file below a folder."""
    for path in list(folder.rglob("*")):
        if path.name == "ledger.db":
            _replace_in_ledger(path, replacements)
        elif path.is_file() and b"\0" not in (content := path.read_bytes()):
            lines = content.split(b"\n")
            for old, new in replacements.items():
                changed = [line.replace(old.encode(), new.encode()) for line in lines]
                if path.suffix == ".jsonl":  # The ledger holds offsets into transcripts.
                    changed = [a.ljust(len(b)) for a, b in zip(changed, lines, strict=True)]
                lines = changed
            if b"\n".join(lines) != content:
                path.write_bytes(b"\n".join(lines))


def _replace_in_ledger(path, replacements):
    columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
    with closing(sqlite3.connect(path, isolation_level=None)) as ledger:
        ledger.execute("BEGIN")
        for table, column in ledger.execute(f"{columns} WHERE t.type = 'table'").fetchall():
            sql = f"UPDATE {table} SET [{column}] = replace([{column}], ?, ?)"
            sql += f" WHERE instr([{column}], ?)"
            ledger.executemany(sql, [(old, new, old) for old, new in replacements.items()])
        ledger.execute("COMMIT")
        ledger.execute("VACUUM")


def _slug(path):
    """Return the name that Claude Code gives the transcripts' folder of a path."""
    return re.sub(r"[^a-zA-Z0-9]", "-", str(path))
