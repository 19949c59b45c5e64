"""`init`, `agents`, and the comforts of the command line."""

import hashlib
import json
import signal
import subprocess
import sys

import psutil
import pytest

from bridge import __version__
from bridge.testing import Reply
from tests.support.workspace import alive, until

SKILL = ".claude/skills/phanes-bridge/SKILL.md"


def outcomes(project, *args):
    return {file["name"]: file["outcome"] for file in project.json("init", *args)["files"]}


def test_a_real_orchestrator_is_terminated_in_mid_call_and_its_worker_finishes(
    bridge, api, claude, gate
):
    rule = bridge.json("init")["permission_rule"]
    api.queue(
        Reply(tool="Skill", tool_input={"skill": "phanes-bridge"}),
        Reply.bash("phanes-bridge ask critic 'Review the change' --effort high"),
        Reply("Two findings.", hold=gate),
    )
    command = [claude, "-p", "Get a review", "--allowedTools", rule, "Skill"]
    env = bridge.env | {"CLAUDE_CODE_EFFORT_LEVEL": "medium"}
    with subprocess.Popen(
        command, env=env, cwd=bridge.root, stdin=subprocess.DEVNULL
    ) as orchestrator:
        try:
            until(lambda: len(api.requests) == 3)
            its_call = psutil.Process(orchestrator.pid).children(recursive=True)
        finally:
            orchestrator.send_signal(signal.SIGTERM)
    until(lambda: not any(alive(process.pid) for process in its_call))
    gate.set()

    offered, taught, worker = api.requests
    assert "phanes-bridge: Hand work to other Claude Code agents" in offered.history
    assert "One turn is one call" in taught.prompt
    assert [request.effort for request in api.requests] == ["medium", "medium", "high"]
    (turn,) = bridge.wait()
    assert (turn["result"], turn["effort_observed"]) == ("Two findings.", "high")
    assert turn["session_id"] == worker.session_id != offered.session_id


def test_init_installs_a_short_stamped_skill_and_edits_no_settings(project):
    assert "Bash(phanes-bridge:*)" in project.run("init").stdout
    skill = (project.root / SKILL).read_text()
    assert len(skill.split()) < 800
    assert f"v{__version__}" in skill.splitlines()[1]
    assert [path.name for path in (project.root / ".claude").iterdir()] == ["skills"]


def test_init_again_updates_what_is_untouched_and_keeps_what_was_changed(project):
    assert set(outcomes(project, "--templates").values()) == {"installed"}
    manifest = project.root / ".phanes/bridge-installed.json"
    project.write(SKILL, "from an older version")
    older = {SKILL: hashlib.sha256(b"from an older version").hexdigest()}
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | older))
    mine = project.write(".phanes/bridge-templates/reread.md", "my own line")

    assert "run `phanes-bridge init`" in project.run("doctor").stdout
    same = dict.fromkeys(["skill-batch", "digest-request", "handoff"], "current") | {
        "reread": "kept"
    }
    assert outcomes(project) == {"skill": "updated"} | same
    assert outcomes(project) == {"skill": "current"} | same
    assert mine.read_text() == "my own line"


def test_edited_templates_are_what_workers_are_sent(project, model):
    project.run("init", "--templates")
    project.write(".phanes/bridge-templates/reread.md", "/Lies neu.\r\n".encode("utf-16"))
    project.write(".phanes/bridge-templates/handoff.md", "A handoff that forgot its place.")
    model.queue("one", "what I learned")
    project.ask("critic", "one")
    project.run("recycle", "critic")
    project.ask("critic", "two")

    assert model.requests[1].prompt.startswith("This session is being retired")
    sent = "/Lies neu.\n\nA handoff that forgot its place.\n\nwhat I learned\n\ntwo"
    assert sent in model.requests[2].prompt


BODY = """---
# effort: a comment
name: a
description: Use when: x
{}
metadata:
  effort: nested
---
effort: body"""


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("effort: xhigh", "effort_class: baseline"),
        ("Effort : 'high'  # dear", "effort_class: baseline  # dear"),
        ("effort:\n  high", "effort_class: baseline"),
        ("effort: low\neffort_class: elevated", "effort_class: elevated"),
    ],
)
def test_migrate_changes_only_the_effort_line_and_only_once(project, before, after):
    def forms(line):
        text = BODY.format(line)
        windows = "\ufeff" + text.replace("\n", "\r\n")
        return [text.encode() + b"\xe9", windows.encode(), windows.encode("utf-16-le")]

    paths = [project.write(f".claude/agents/{n}.md", data) for n, data in enumerate(forms(before))]
    paths[0].chmod(0o640)
    assert len(project.json("agents", "migrate", "--dry-run")["changed"]) == 3
    assert [path.read_bytes() for path in paths] == forms(before)

    assert [len(project.json("agents", "migrate")["changed"]) for _ in range(2)] == [3, 0]
    assert [path.read_bytes() for path in paths] == forms(after)
    assert paths[0].stat().st_mode & 0o777 == 0o640


def test_the_roster_rules_hold_in_a_phanes_project_alone(bridge):
    bridge.agent("good", "effort_class: 'Elevated' # why not")
    bridge.agent("quick", "model: haiku")
    bridge.agent("old", "effort: high")
    bridge.agent("bare")
    bridge.agent("odd", "effort_class: high")
    bridge.agent("api-auditor", "effort_class: baseline", "tools: Read")
    bridge.agent("validator", "effort_class: baseline", "tools:", "  - Read", "  - mcp__semble")
    bridge.agent("all-auditor", "effort_class: baseline", 'tools: "*"')
    bridge.agent("no-auditor", "effort_class: baseline", "tools:", "  - Read # not semble")
    bridge.write(".claude/agents/README.md", "Not an agent.")
    bridge.write(".mcp.json", {"mcpServers": {"semble": {"command": "semble"}}})
    assert bridge.json("agents", "check")["findings"] == []

    bridge.write(".phanes/config.json", {"phanesVersion": "3.3.1"})
    findings = bridge.json("agents", "check", code=1)["findings"]
    named = [one["file"].removeprefix(".claude/agents/") for one in findings]
    assert named == ["api-auditor.md", "bare.md", "no-auditor.md", "odd.md", "old.md"]
    assert all(one["fix"] for one in findings)
    assert "semble" in bridge.run("doctor", code=1).stdout


@pytest.mark.contract
def test_every_form_that_claude_does_not_load_is_flagged(bridge, claude):
    def agent(name, description="description: x"):
        return f"---\nname: {name}\n{description}\ntools: Read\n---\nBody\n"

    sound = {
        "plain": agent("plain"),
        "colon": agent("colon", "description: Use when: x # really"),
        "crlf": agent("crlf", 'description: "Use when: x"').replace("\n", "\r\n"),
        "folded": agent("folded", "# note\ndescription: >\n  Use when: x").replace("\n", "\r\n"),
        "nested": agent("nested", "description: x\nmetadata:\n  a: b").replace("\n", "\r\n"),
        "bracket": agent("bracket", "description: [WIP] x") + "A body in CRLF\r\n",
        "keys": agent("keys", '"description": x'),
    }
    flawed = {
        "examples": agent("examples", 'description: Examples:\n  Context: x\n  user: "hi"'),
        "wrapped": agent("wrapped", "description: Use it\nwhen it breaks"),
        "apostrophe": agent("apostrophe", "description: 'The user's code'"),
        "backslash": agent("backslash", 'description: "Matches \\d+"'),
        "comment": agent("comment", "description: # to do"),
        "dashes": agent("dashes", "# --- about ---\ndescription: x"),
        "stamped": "<!-- a stamp -->\n" + agent("stamped"),
        "bom": "\ufeff" + agent("bom"),
        "both": agent("both", "description: Use when: x").replace("\n", "\r\n"),
        "wide": agent("wide").encode("utf-16"),
        "late": "\n" + agent("late"),
        "mute": agent("mute", "color: red"),
        "quote": agent("quote", 'description: "x'),
        "upper": agent("upper").replace("name", "Name"),
    }
    for name, content in (sound | flawed).items():
        bridge.write(f".claude/agents/{name}.md", content)
    findings = bridge.json("agents", "check", code=1)["findings"]
    listed = bridge.ask("x", "p", "--agent", "nobody", code=1)["error"]["message"]
    loaded = set(listed.partition("Available agents: ")[2].split(", "))
    assert set(sound) <= loaded
    assert loaded & set(flawed) <= {"bom", "both"}  # only some versions skip these
    skipped = {f".claude/agents/{name}.md" for name in flawed.keys() - loaded}
    assert {one["file"] for one in findings} == skipped


def test_version_and_the_module_entry_point(bridge):
    bridge.program = [sys.executable, "-m", "bridge"]
    assert bridge.run("--version").stdout == f"phanes-bridge {__version__}\n"
    assert "did you mean record?" in bridge.run("batch", "recrod", code=2).stderr


@pytest.mark.parametrize(
    ("words", "offer"),
    [
        ("why cr", "plain,critic"),
        ("ask C", "plain,critic"),
        ("rec", "plain,recycle"),
        ("ask x -f pro", "file,pro"),
    ],
)
def test_completion_knows_commands_and_handles(bridge, words, offer):
    bridge.fake("result()")
    bridge.ask("critic", "review")
    env = {"_PHANES_BRIDGE_COMPLETE": "bash_complete", "COMP_WORDS": f"phanes-bridge {words}"}
    assert bridge.run(env=env | {"COMP_CWORD": str(len(words.split()))}).stdout == f"{offer}\n"
