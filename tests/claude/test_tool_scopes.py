"""An agent whose `tools` have a pattern, such as `Bash(git diff:*)`, gets no more than that."""

import pytest

from bridge.model.tool_calls import Call
from bridge.rules.tool_scopes import is_within, scopes_in
from bridge.testing import Reply
from tests.support.hints import follow

pytestmark = pytest.mark.commands_in_process

AGENT = ("--agent", "reviewer")
SCOPES = scopes_in(
    [
        *("Bash(git diff:*, git log:*)", "Bash(npm test)", "Bash(make -C * lint)"),
        *("Write(docs/**)", "Write(*.txt)", "Write(//scratch/out)", "Skill(audit)"),
        "WebFetch(domain:*.example.org)",
    ]
)
KEYS = {"Bash": "command", "Write": "file_path", "Skill": "skill", "WebFetch": "url"}
WITHIN = {
    "Bash": [
        *("git diff", "git diff HEAD~1 -- 'a;b' \"c$\" $HOME", "git log -3 && npm test"),
        *("git diff 2>&1 | git log >/dev/null", "make -C src lint", "git diff\ngit log\n"),
    ],
    "Write": ["/app/docs/a/b.md", "docs/a.md", "/app/src/a.txt", "/scratch/out/a"],
    "Skill": ["audit"],
    "WebFetch": ["https://docs.example.org/a?b"],
}
OUTSIDE = {
    "Bash": [
        *("rm a", "git difftool", "npm test a", "git diff; rm a", "git diff & rm a"),
        *("git diff\nrm a", "git diff $(rm a)", 'git diff "`rm a`"', 'git diff "$(rm a)"'),
        *("git diff > a", "git diff >&1a", "git diff <(rm a)", "git diff #'\nrm a\n#'"),
        *("git diff 'a", "A=1 git diff", 'git diff "$\\\n(rm a)"'),
    ],
    "Write": [
        "/app/src/a.py",
        "/app/docs/../a.py",
        "/app/docs2/a",
        "/other/a.txt",
        "/scratch/outer",
    ],
    "Skill": ["audit-all"],
    "WebFetch": ["https://example.org.example.com/", "https://a.example.org@example.com/"],
}


@pytest.mark.parametrize("tool", KEYS)
def test_a_call_is_within_its_patterns_only_if_all_of_it_is(tool):
    def is_allowed(subject):
        return is_within(Call(tool, {KEYS[tool]: subject}), SCOPES[tool], "/app", "/app")

    assert list(filter(is_allowed, WITHIN[tool] + OUTSIDE[tool])) == WITHIN[tool]


def test_a_tool_that_is_also_listed_whole_has_no_scope():
    assert scopes_in(["Bash(ls)", "Bash", "Read(*)", "Agent(Explore)"]) == {}


@pytest.mark.contract
def test_the_patterns_hold_although_the_whole_tools_are_allowed(bridge, api):
    bridge.agent("reviewer", "tools: Bash(touch ours:*), Write(src/*.md)")
    folder = bridge.write("src/old", "").parent
    calls = [Reply.bash("touch ours"), Reply.bash("touch theirs")]
    for name in ("a.md", "a.py"):
        calls.append(
            Reply(tool="Write", tool_input={"file_path": str(folder / name), "content": ""})
        )
    api.queue(Reply(beside=calls))
    turn = bridge.ask("critic", "go", *AGENT, "--cwd", "src", "--allow", "Bash", "--allow", "Write")
    assert sorted(path.name for path in folder.iterdir()) == ["a.md", "old", "ours"]
    assert [warning["message"] for warning in turn["warnings"]] == [
        "the worker was denied Bash, Write"
    ]


@pytest.mark.parametrize(
    ("tools", "settings"), [("Grep(src/**)", {}), ("Bash(ls:*)", {"disableAllHooks": True})]
)
def test_a_pattern_that_cannot_hold_fails_the_turn(project, model, tools, settings):
    project.agent("reviewer", f"tools: {tools}")
    project.write(".claude/settings.json", settings)
    error = project.ask("critic", "go", *AGENT, code=1)["error"]
    assert (error["code"], model.requests) == ("restriction_lost", [])
    project.write(".claude/settings.json", {})
    if not settings:
        project.agent("reviewer")
    follow(project, error)
    assert project.wait()[0]["state"] == "done"
