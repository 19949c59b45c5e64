"""`agents check` and `agents migrate`."""

import pytest

pytestmark = pytest.mark.commands_in_process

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
