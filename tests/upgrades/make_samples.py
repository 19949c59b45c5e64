"""Has a release write a project, with the real `claude` and the scripted API, and packs it.

    .venv/bin/python -m tests.upgrades.make_samples FORMAT

It needs Linux and the git history. The release of format 1 also needs pyyaml.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

from bridge.testing import Reply, ScriptedAPI, bundled_claude
from tests.support.batches import as_report, step, verdicts
from tests.support.workspace import ROOT, Workspace, kill, until
from tests.upgrades.samples import CLAUDE, FOLDER, RELEASES, archive, replace_texts

SCHEMA = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
SETTINGS = {"permissions": {"deny": ["Edit"]}, "env": {"SAMPLE_COLOUR": "teal"}}


def release(ledger_format, folder, api):
    """Return a workspace whose `phanes-bridge` is that release."""
    code = folder / "release"
    code.mkdir()
    packed = subprocess.check_output(["git", "archive", RELEASES[ledger_format]], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", code], input=packed, check=True)
    old = Workspace(folder, api)
    old.program = [sys.executable, "-m", "bridge"]
    old.env["PYTHONPATH"] = str(code)
    return old


def work_of_every_release(old, api):
    """Do the work, and return the commands that show it."""
    old.repository(**{"notes.txt": "one\n"})
    api.queue("first", "what I learned", "second")
    old.ask("critic", "one", "--effort", "high", "--", "--disallowedTools", "Write")
    old.run("recycle", "critic")
    old.ask("critic", "two")
    old.ask("configured", "one", "--", "--settings", json.dumps(SETTINGS))
    old.agent("reader", "tools: Read")
    old.ask("reader", "one", "--agent", "reader")
    old.ask("closed", "one")
    old.run("close", "closed")
    api.queue(Reply.bash("touch denied.txt"), "I was not allowed to")
    old.ask("denied", "one", "--permission-mode", "default")
    api.queue(Reply("no such key", status=401))
    old.ask("failed", "one", code=1)

    api.queue(as_report(verdicts("a")))
    old.write("plan.json", {"steps": [step("a", "T1")]})
    old.run("batch", "open", "-f", "plan.json")
    old.ask("reviewer", "review", "--role", "critic", "--steps", "a")
    turns = ["critic#1", "critic#2", "closed", "denied", "failed"]
    looks = [["result", turn] for turn in turns] + [["digest", "critic"], ["batch", "status"]]
    return looks + [[command, "critic"] for command in ("status", "logs", "usage")]


def work_since_format_2(old, api):
    old.ask("guarded", "one", "--disallow", "Bash", "--", "--disallowedTools", "Write")
    old.ask("fork", "two", "--from", "guarded")
    api.queue(Reply(tool="StructuredOutput", tool_input={"count": 3}))
    old.ask("counter", "count", "--schema", str(old.write("schema.json", SCHEMA)), "--key", "k")

    api.queue(Reply.bash("echo two >> notes.txt"), "appended")
    old.ask("editor", "one", "--approvals", "--permission-mode", "default", code=6)
    old.run("tell", "editor", "keep it short")
    old.run("approve", "editor", "1", "--always", "--wait")
    api.queue(Reply.bash("echo built > built.txt"), "built")
    old.ask("builder", "one", "--worktree", "--allow", "Bash")
    old.run("set", "builder", "--max-cost", "50")
    looks = [["result", name] for name in ("fork", "counter", "editor", "builder")]
    return [*looks, ["logs", "editor"], ["diff", "editor"], ["diff", "builder"]]


def leave_work_behind(old, api):
    """Leave one turn answered but not recorded, and another queued behind it."""
    gate, before = threading.Event(), len(api.requests)
    api.queue(Reply("ahead", hold=gate))
    old.run("spawn", "busy", "one")
    until(lambda: len(api.requests) > before)
    old.run("resume", "busy", "<queued>")
    kill(old.status("busy")["runner_pid"])
    gate.set()
    old.rest()


def without_claudes_texts(line):
    """Blank out Claude Code's own prompts in a transcript's line. Its length and links stay."""
    entry = json.loads(line)
    if entry["type"] == "attachment":
        entry = {key: entry[key] for key in ("type", "uuid", "parentUuid", "timestamp")}
        entry["attachment"] = {"type": "omitted"}
    elif entry["type"].startswith("api-request"):
        entry = {"type": "omitted"}
    else:
        return line
    return json.dumps(entry).encode().ljust(len(line))


def pack(ledger_format):
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    shutil.rmtree(FOLDER / "project/.git/hooks", ignore_errors=True)
    for reserve in FOLDER.glob("project/.phanes/bridge/reserve-*"):
        reserve.unlink()
    for path in FOLDER.glob("h/.claude/projects/*/*.jsonl"):
        lines = map(without_claudes_texts, path.read_bytes().splitlines())
        path.write_bytes(b"".join(line + b"\n" for line in lines))
    private = {
        str(bundled_claude()): CLAUDE,
        sys.prefix: "/opt",
        boot: "an-earlier-boot",
        platform.release(): "6",
    }
    replace_texts(FOLDER, private)

    def anonymous(member):
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        return member

    with tarfile.open(archive(ledger_format), "w:xz") as tar:
        for name in ("project", "h/.claude/projects", "printed.json"):
            tar.add(FOLDER / name, name, filter=anonymous)


def main(ledger_format):
    os.mkdir(FOLDER)
    try:
        with ScriptedAPI() as api:
            old = release(ledger_format, FOLDER, api)
            try:
                looks = work_of_every_release(old, api)
                if ledger_format >= 2:
                    looks += work_since_format_2(old, api)
                printed = [[look, old.json(*look, code=None)] for look in looks]
                (FOLDER / "printed.json").write_text(json.dumps(printed))
                leave_work_behind(old, api)
            finally:
                old.close()
        pack(ledger_format)
    finally:
        shutil.rmtree(FOLDER)


if __name__ == "__main__":
    main(int(sys.argv[1]))
