"""The project is renamed, copied, cleaned or restored; `claude` moves; the clock jumps."""

import json
import shutil
import subprocess
import sys

import pytest

from bridge.testing import Reply, bundled_claude
from scripts.bootstrap import older_claude
from tests.support.disk import runner_suspended
from tests.support.workspace import BASH, alive, can_unshare, codes, kill, until

ELSEWHERE = ["unshare", "--mount", "--pid", "--fork", "--mount-proc"]
JUMPING_CLOCK = """
import os, time
real = time.time
time.time = lambda: real() + (SECONDS if os.path.exists(os.environ["HOME"] + "/jump") else 0)
"""


@pytest.mark.contract
def test_handles_go_on_in_a_renamed_project_with_their_rules(bridge, api):
    bridge.write("secret.txt", "swordfish")
    bridge.write("rules.json", {"permissions": {"deny": ["Read(/secret.txt)"]}})
    bridge.agent("reviewer")
    first = bridge.ask("critic", "<one>", "--agent", "reviewer", "--", "--settings", "rules.json")
    bridge.rest()
    moved = bridge.at(bridge.root.rename(bridge.root.with_name("app [v2]")))
    api.queue(Reply(tool="Read", tool_input={"file_path": str(moved.root / "secret.txt")}))

    second = moved.ask("critic", "two", "--cwd", ".")
    assert second["session_id"] == first["session_id"]
    assert ("<one>" in api.requests[-1].history, "swordfish" in api.requests[-1].history) == (
        True,
        False,
    )
    assert f"now at {moved.root}" in api.requests[1].prompt
    assert moved.json("result", "critic#1")["report_path"].startswith(str(moved.root))
    moved.ask("critic", "three")
    assert "now at" not in api.requests[-1].prompt
    assert not bridge.root.exists()


def test_a_runner_follows_a_project_that_is_renamed_in_mid_turn(bridge, api, gate):
    api.queue(Reply("first", hold=gate), "second")
    bridge.run("spawn", "critic", "one")
    until(lambda: api.requests)
    bridge.run("resume", "critic", "two")
    moved = bridge.at(bridge.root.rename(bridge.root.with_name("renamed")))
    gate.set()
    until((moved.root / "reports/bridge/critic-2.json").exists)
    assert [turn["result"] for turn in moved.wait()] == ["first", "second"]
    assert not bridge.root.exists()


def test_a_copy_touches_nothing_of_the_originals(bridge, api, gate):
    first = bridge.ask("critic", "<one>", *BASH)
    api.queue(Reply("the original's", hold=gate))
    bridge.run("resume", "critic", "two")
    until(lambda: len(api.requests) == 2)
    bridge.run("resume", "critic", "<queued>")
    with runner_suspended(bridge, "critic"):
        copy = bridge.at(shutil.copytree(bridge.root, bridge.root.with_name("copy")))

    copy.run("stop", "--all")
    assert [turn["state"] for turn in copy.wait(code=1)] == ["stopped", "stopped"]
    api.queue(Reply.bash("touch made"))
    own = copy.ask("critic", "<in the copy>")
    assert own["session_id"] != first["session_id"]
    assert own["cost_usd"] == pytest.approx(2 * first["cost_usd"])
    assert "<one>" in api.requests[-1].history
    assert [(side.root / "made").exists() for side in (bridge, copy)] == [False, True]
    gate.set()
    assert [turn["state"] for turn in bridge.wait()] == ["done", "done"]
    assert sum("<queued>" in request.prompt for request in api.requests) == 1
    assert "<in the copy>" not in bridge.transcript(first["session_id"]).read_text()


def test_a_claude_that_an_update_has_moved_is_found_again(bridge):
    old, new = bridge.home / "v1", bridge.home / "v2"
    old.mkdir()
    (old / "claude").symlink_to(bundled_claude())
    bridge.env |= {"PHANES_BRIDGE_CLAUDE": "claude", "PATH": f"{old}:{new}"}
    bridge.ask("critic", "one")
    old.rename(new)
    assert [codes(bridge.ask("critic", prompt)) for prompt in "ab"] == [["claude_moved"], []]


def test_spend_is_counted_when_claude_goes_back_a_version_and_on_again(bridge):
    link = bridge.home / "claude"
    bridge.env["PHANES_BRIDGE_CLAUDE"] = str(link)
    turns = []
    for version in (bundled_claude(), bundled_claude(), older_claude("2.1.220"), bundled_claude()):
        link.unlink(missing_ok=True)
        link.symlink_to(version)
        turns.append(bridge.ask("critic", f"turn {len(turns)}"))
    assert [turn["usage"]["output_tokens"] for turn in turns] == [20] * 4
    assert all(0 < turn["cost_usd"] < 0.002 for turn in turns)


def test_a_worker_whose_ledger_is_cleaned_away_is_ended(bridge):
    bridge.repository()
    bridge.fake("hang()")
    bridge.run("spawn", "critic", "review")
    until(bridge.fake_calls)
    pid = bridge.status("critic")["claude_pid"]
    with runner_suspended(bridge, "critic"):
        bridge.git("clean", "-fdx")
    bridge.rest()
    assert (alive(pid), bridge.state.exists()) == (False, False)


def test_a_restored_ledger_overwrites_nothing_and_runs_nothing_twice(bridge):
    bridge.fake("result(prompt.split()[-1])")
    bridge.ask("critic", "one")
    bridge.rest()
    bridge.run("resume", "critic", "two", env=bridge.crash_at("before:runner started"), code=-9)
    bridge.run("status")
    backup = (bridge.state / "ledger.db").read_bytes()
    bridge.ask("critic", "three")
    bridge.rest()
    files = {path: path.read_bytes() for path in bridge.state.glob("handles/*/turn-*/*.txt")}
    (bridge.state / "ledger.db").write_bytes(backup)

    assert "already run" in bridge.wait(code=1)[0]["error"]["message"]
    assert bridge.ask("critic", "four")["turn"] == 4
    assert {path: path.read_bytes() for path in files} == files
    assert len(bridge.fake_calls()) == 4


def test_a_worktree_where_a_handle_runs_belongs_to_its_project(bridge, api):
    bridge.repository(**{".phanes/bridge.toml": "retries = 1"})
    used, unused = (bridge.at(bridge.root.with_name(name)) for name in ("used", "unused"))
    for worktree in (used, unused):
        bridge.git("worktree", "add", "--detach", worktree.root)
    api.queue(Reply.bash("cd /; phanes-bridge status"))
    bridge.ask("iso", "one", "--cwd", used.root, *BASH, "--disallowedTools", "Write")
    assert "iso running" in api.requests[1].prompt

    assert used.ask("iso", "two")["turn"] == 2
    assert ("Write" in api.requests[-1].tools, used.state.exists()) == (False, False)
    assert unused.json("status") == {"handles": []}


@pytest.mark.parametrize("seconds", [7200, -7200])
def test_only_the_time_that_a_turn_ran_counts(bridge, seconds):
    site = bridge.write("site/sitecustomize.py", JUMPING_CLOCK.replace("SECONDS", str(seconds)))
    bridge.env["PYTHONPATH"] = str(site.parent)
    bridge.fake("open(home + '/jump', 'w'); time.sleep(0.5); result()")
    assert bridge.ask("critic", "review")["duration_s"] < 3600


@pytest.mark.skipif(not can_unshare(), reason="it needs a pid namespace")
def test_from_another_pid_namespace_status_is_true_and_stop_waits(bridge):
    bridge.fake("hang()")
    for name in ("critic", "orphan"):
        bridge.run("spawn", name, "review")
    until(lambda: len(bridge.fake_calls()) == 2)
    status, orphan = bridge.json("status")["handles"]
    kill(orphan["runner_pid"])
    inside = bridge.at(bridge.root)
    inside.program = [*ELSEWHERE, *bridge.program]

    assert [(h["state"], "exited" in h["verdict"]) for h in inside.json("status")["handles"]] == [
        ("running", False)
    ] * 2
    assert inside.json("stop", "critic")["turns"][0]["state"] == "stopped"
    assert not alive(status["claude_pid"])
    assert inside.refusal("stop", "orphan", code=1)["code"] == "still_alive"


@pytest.mark.parametrize("exempt", [False, True])
def test_claude_codes_bash_sandbox_is_named_with_the_setting_that_exempts(
    bridge, api, claude, exempt
):
    if sys.platform == "linux" and not (
        shutil.which("bwrap") and shutil.which("socat") and can_unshare()
    ):
        assert (
            bridge.refusal("spawn", "a", "p", env={"SANDBOX_RUNTIME": "1"})["code"] == "sandboxed"
        )
        return
    sandbox = {"enabled": True, "excludedCommands": ["phanes-bridge:*"] * exempt}
    bridge.write(".claude/settings.json", {"sandbox": sandbox})
    api.queue(Reply.bash("phanes-bridge ask critic review"))
    orchestrator = [claude, "-p", "go", "--allowedTools", "Bash"]
    subprocess.run(orchestrator, env=bridge.env, cwd=bridge.root, input=b"", timeout=90, check=True)
    told = api.requests[-1].prompt
    assert ("critic#1 done" in told, json.dumps(["phanes-bridge:*"]) in told) == (
        exempt,
        not exempt,
    )


def test_git_ignores_reports_until_the_user_chooses_otherwise(project):
    project.repository()
    project.ask("critic", "one", "--max-resumes", "0")
    project.run("digest", "critic")
    assert project.git("status", "--short") == ""
    (project.root / "reports/bridge/.gitignore").unlink()
    project.ask("critic", "two")
    assert project.git("status", "--short") == "?? reports/\n"
