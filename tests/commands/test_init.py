"""`init`: the skill that it installs, and the templates."""

import hashlib
import json
import signal
import subprocess

import psutil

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
    assert len(skill.encode()) < 6000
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
    assert "/Lies neu.\n\nA handoff that forgot its place.\n\n" in model.requests[2].prompt
    assert "<digest>\nwhat I learned\n</digest>" in model.requests[2].prompt
