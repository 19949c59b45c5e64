"""Which agent a worker gets is for claude to say, and a lost one never means every tool."""

import os
import shutil

import pytest

from tests.support.batches import Orchestrator, step
from tests.support.workspace import codes

pytestmark = pytest.mark.commands_in_process

ELEVATED = "effort_class: elevated"


def text(*lines, name="reviewer", description="For tests."):
    front = "\n".join([f"name: {name}", f"description: {description}", *lines])
    return f"---\n{front}\n---\nYou review.\n"


def findings(bridge, **options):
    found = bridge.json("agents", "check", **options)["findings"]
    return {os.path.basename(one["file"] or ""): one["message"] for one in found}


def plugin(bridge, agent):
    bridge.write("kit/.claude-plugin/plugin.json", {"name": "kit"})
    return bridge.write("kit/agents/reviewer.md", agent)


def test_frontmatter_that_a_long_line_of_dashes_closes_loads(bridge, api):
    bridge.write(".claude/agents/a.md", text(ELEVATED).replace("\n---\n", "\n----------\n"))
    assert findings(bridge) == {}
    assert codes(bridge.ask("critic", "one", "--agent", "reviewer")) == []
    assert api.requests[0].effort == "high"


def test_a_worktree_has_the_class_of_the_main_checkouts_agent(bridge, api):
    bridge.repository()
    bridge.git("worktree", "add", "--quiet", "../tree")
    bridge.agent("reviewer", ELEVATED)
    bridge.ask("critic", "one", "--agent", "reviewer", "--cwd", "../tree")
    assert api.requests[0].effort == "high"


def test_a_file_that_claude_passes_over_gives_no_class(bridge, api):
    bridge.git("init", "--quiet")
    bridge.write("../.claude/agents/reviewer.md", text())
    bridge.write(".claude/agents/reviewer.md", text('color: "red'))
    bridge.write("../h/.claude/agents/reviewer.md", text(ELEVATED))
    assert list(findings(bridge, code=1)) == ["reviewer.md"]
    bridge.ask("critic", "one", "--agent", "reviewer")
    assert api.requests[0].effort == "high"


@pytest.mark.parametrize(
    "options",
    [
        ["kit:reviewer", "--", "--plugin-dir", "kit"],
        ["reviewer", "--", "--add-dir", "extra", "--setting-sources=project"],
        ["reviewer", "--", "--agents", "inline.json"],
    ],
    ids=["plugin", "added", "inline"],
)
def test_the_flags_decide_whose_class_is_read(bridge, api, options):
    plugin(bridge, text(ELEVATED))
    bridge.write("extra/.claude/agents/reviewer.md", text(ELEVATED))
    bridge.write("../h/.claude/agents/reviewer.md", text())
    inline = {"description": "Inline.", "prompt": "You review.", "effort_class": "elevated"}
    bridge.write("inline.json", {"reviewer": inline})
    assert codes(bridge.ask("critic", "one", "--agent", *options)) == []
    assert api.requests[0].effort == "high"


def test_a_plugins_agent_is_read_wherever_it_is_or_is_refused(bridge, api):
    bridge.write("all/kit/.claude-plugin/plugin.json", {"name": "kit", "agents": ["./other/a.md"]})
    bridge.write("all/kit/other/a.md", text(ELEVATED, "tools: Read"))
    ask = ["one", "--agent", "kit:reviewer", "--", "--plugin-dir"]
    assert codes(bridge.ask("critic", *ask, "all")) == []
    assert api.requests[0].effort == "high"

    zipped = shutil.make_archive(str(bridge.root / "kit"), "zip", bridge.root / "all/kit")
    assert "unpack" in bridge.run("ask", "other", *ask, zipped, code=2).stderr

    bridge.write("all/kit/other/a.md", text(ELEVATED))
    assert bridge.ask("critic", "two", code=1)["error"]["code"] == "restriction_lost"
    assert len(api.requests) == 1


@pytest.mark.parametrize("named", ["./other", "./other/a.md", ["./none.md", "./other/a.md"]])
def test_a_manifest_says_where_a_plugins_agents_are(project, model, named):
    project.write("kit/.claude-plugin/plugin.json", {"name": "kit", "agents": named})
    project.write("kit/agents/reviewer.md", text())
    project.write("kit/other/a.md", text(ELEVATED))
    project.ask("critic", "one", "--agent", "kit:reviewer", "--", "--plugin-dir", "kit")
    assert model.requests[0].effort == "high"


def test_an_agents_own_effort_is_used_unless_a_class_or_an_option_decides(project):
    project.agent("reviewer", "effort: high")
    project.agent("classed", "effort: max", "effort_class: baseline")
    calls = [["reviewer"], ["reviewer", "--effort", "low"], ["classed"]]
    turns = [project.ask(f"a{n}", "go", "--agent", *call) for n, call in enumerate(calls)]
    assert [turn["effort"] for turn in turns] == ["high", "low", "medium"]
    assert not any(map(codes, turns))

    Orchestrator(project.root).open(step("a"))
    turn = project.ask("in-batch", "go", "--agent", "reviewer")
    assert (turn["effort"], codes(turn)) == ("medium", ["agent_effort"])


@pytest.mark.parametrize("how", ["dashes", "hidden", "safe mode", "plugin", "plugin deleted"])
def test_a_resume_that_would_get_every_tool_is_not_launched(bridge, api, how):
    restricted, env = text("tools: Read"), {}
    path = bridge.write(".claude/agents/reviewer.md", restricted)
    options = ["reviewer"]
    if how.startswith("plugin"):
        path, options = plugin(bridge, restricted), ["kit:reviewer", "--", "--plugin-dir", "kit"]
    bridge.ask("critic", "one", "--agent", *options)

    if how == "dashes":
        path.write_text(text("tools: Read", description="One --- two"))
    elif how == "safe mode":
        bridge.rest()  # a runner that is still there would keep its own environment
        env = {"CLAUDE_CODE_SAFE_MODE": "1"}
    elif how == "plugin deleted":
        path.unlink()
    else:
        path.write_text(text("tools: Read", 'color: "red'))
        bridge.write("../h/.claude/agents/reviewer.md", text())
    assert bridge.ask("critic", "two", code=1, env=env)["error"]["code"] == "agent_missing"
    assert ["Bash" in request.tools for request in api.requests] == [False]


def test_frontmatter_that_dashes_cut_short_fails_the_turn_if_it_has_a_limit(project):
    project.write(".claude/agents/a.md", text("tools: Read", description="One --- two"))
    error = project.ask("critic", "one", "--agent", "reviewer", code=1)["error"]
    assert error["code"] == "restriction_lost"
    assert "ends it early" in findings(project, code=1)["a.md"]

    project.write(".claude/agents/a.md", text("color: red", description="One --- two"))
    assert codes(project.ask("other", "one", "--agent", "reviewer")) == ["agent_misread"]


def test_odd_files_are_findings_and_stop_nothing(bridge):
    folder = bridge.agent("sound", "effort: high").parent
    bridge.agent("spaced", "effort: a" + " " * 500_000 + "b")
    bridge.write(".claude/agents/README.md", "Our agents.")
    bridge.write(".claude/agents/prose.md", "You review." + " " * 500_000 + ".")
    bridge.write(".claude/agents/flow.md", "---\n{name: flow, description: x}\n---\n")
    os.mkfifo(folder / "pipe.md")
    os.truncate(bridge.write(".claude/agents/huge.md", ""), 2 << 30)
    for name, target in {"one": ".", "two": ".", "a.md": "b.md", "b.md": "a.md"}.items():
        (folder / name).symlink_to(target)

    found = findings(bridge, code=1)
    found.pop("spaced.md", None)  # whether so long a frontmatter loads is up to claude
    assert sorted(found) == ["a.md", "b.md", "huge.md", "one", "pipe.md", "prose.md", "two"]
    assert "does not start with frontmatter" in found["prose.md"]
    assert len(bridge.json("agents", "migrate")["changed"]) == 2
    assert bridge.ask("critic", "one", "--agent", "sound")["state"] == "done"


def test_a_claude_that_cannot_be_asked_still_runs_turns(project):
    project.agent("reviewer", ELEVATED)
    project.write(".claude/settings.json", {})
    turn = project.ask("critic", "one", "--agent", "reviewer")
    assert (turn["effort"], codes(turn)) == ("high", [])
    assert findings(project) == {"": "could not ask claude which agents it loads"}

    project.agent("reviewer", ELEVATED, "color: red")
    assert codes(project.ask("critic", "two")) == ["agent_changed"]
    project.agent("reviewer", ELEVATED, "tools: Read")
    assert "could not be asked" in project.ask("critic", "three", code=1)["error"]["message"]
