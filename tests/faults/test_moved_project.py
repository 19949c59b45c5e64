"""The project is renamed, copied, cleaned, restored or used from a git worktree."""

import shutil

import pytest

from bridge.claude.transcript.progress import Progress
from bridge.invocation import live_progress
from bridge.store.layout import invocation_files, process_files
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.supervision.process import save_descendants
from bridge.testing import Reply
from tests.support.disk import runner_suspended
from tests.support.scripted_model import HANG
from tests.support.workspace import BASH, alive, until

pytestmark = pytest.mark.commands_in_process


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


def test_what_a_runner_saves_just_after_a_rename_brings_no_folder_back(project, model):
    model.queue(HANG)
    project.run("spawn", "critic", "review")
    with Ledger(Project(str(project.root))) as ledger:
        (invocation,) = ledger.in_flight()
        own = invocation_files(ledger, invocation)
        shared = process_files(ledger, ledger.process_of(invocation))
    project.root.rename(project.root.with_name("renamed"))
    live_progress.save(own, Progress(), [])
    save_descendants(shared, {})
    assert not project.root.exists()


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


def test_git_ignores_reports_until_the_user_chooses_otherwise(project):
    project.repository()
    project.ask("critic", "one", "--max-resumes", "0")
    project.run("digest", "critic")
    assert project.git("status", "--short") == ""
    (project.root / "reports/bridge/.gitignore").unlink()
    project.ask("critic", "two")
    assert project.git("status", "--short") == "?? reports/\n"
