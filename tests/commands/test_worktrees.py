"""Builders side by side, each in a worktree of its own."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from bridge import Bridge
from bridge.testing import Reply
from tests.git.repos import contents
from tests.support.scripted_model import HANG, Died, Shell
from tests.support.workspace import BASH, codes, until

pytestmark = [pytest.mark.long, pytest.mark.commands_in_process]

FILES = {"util.py": "base\n", ".gitignore": "CLAUDE.md\n"}
WORK = {"a": "echo a > util.py", "b": "echo b > other.py", "c": "echo c > util.py"}


@pytest.fixture
def bridge(bridge):
    bridge.repository(**FILES)
    return bridge


@pytest.fixture
def project(project):
    project.repository(**FILES)
    return project


def runs(project, command):
    project.model.script = lambda request: Shell(command)


def test_three_builders_a_critic_two_merges_and_a_conflict(bridge, api, gate):
    def work(request):
        if request.after_tool:
            return Reply(hold=gate)
        if "conflict" in request.prompt:
            return Reply.bash("grep -q '<<<<<<<' util.py && echo both > util.py")
        task = re.search(r"<task (\w)>", request.prompt)
        return Reply.bash(f"cat draft.txt && {WORK[task[1]]}") if task else "Looks fine."

    api.script = work
    bridge.write("draft.txt", "untracked")
    bridge.write("CLAUDE.md", "<the project's rules>")
    status = bridge.git("status", "--short")
    for name in WORK:
        bridge.run("spawn", name, f"<task {name}>", "--worktree", *BASH)
    until(lambda: len(api.requests) == 6)
    gate.set()
    assert [(len(turn["changes"]), codes(turn)) for turn in bridge.wait()] == [(1, [])] * 3
    assert "<the project's rules>" in api.requests[0].history
    assert bridge.git("status", "--short") == status
    bridge.ask("critic", "Review", "-f", "-", input=bridge.run("diff", "a").stdout)
    assert "-base\n+a" in api.requests[-1].prompt

    bridge.run("merge", "a", "--close")
    bridge.run("merge", "b")
    refused = bridge.refusal("merge", "c")
    assert ("util.py" in refused["message"], (bridge.root / "util.py").read_text()) == (True, "a\n")
    assert bridge.refusal("close", "c")["code"] == "unmerged"
    hint = bridge.refusal("merge", "c", "--close")["hint"]
    assert re.findall(r"`phanes-bridge (.*?)`", hint) == ["merge c --resolve --wait --close"]
    for command in re.findall(r"`phanes-bridge (.*?)`", refused["hint"]):
        bridge.run(*shlex.split(command))
    assert [(bridge.root / name).read_text() for name in ("util.py", "other.py")] == [
        "both\n",
        "b\n",
    ]
    bridge.run("close", "--all")
    assert len(bridge.git("worktree", "list").splitlines()) == 1
    assert "+a" in bridge.run("diff", "a#1").stdout


def test_nothing_but_force_deletes_unmerged_work_and_that_keeps_its_patch(project):
    runs(project, "echo mine > util.py")
    assert codes(project.ask("b", "go", "--worktree", "--once")) == ["left_open"]
    project.run("gc", "--older-than", "0")
    worktree = Path(project.status("b")["cwd"])
    assert (worktree / "util.py").read_text() == "mine\n"
    (kept,) = project.json("close", "b", "--force")["kept"]
    project.git("apply", Path(kept, "unmerged.patch"))
    assert (worktree.exists(), (project.root / "util.py").read_text()) == (False, "mine\n")


def test_work_that_no_patch_can_hold_is_named_and_keeps_the_handle_open(project):
    runs(project, "git init --quiet inner; touch inner/file made")
    project.ask("b", "go", "--worktree")
    assert "not git's: inner" in project.run("diff", "b").stderr
    assert project.refusal("merge", "b")["message"].endswith(" inner")
    said = project.run("merge", "b", "--close", "--force").stderr
    assert "`phanes-bridge close b --force`" in said
    assert ((project.root / "made").exists(), project.status("b")["state"]) == (True, "idle")
    kept = project.run("close", "b", "--force").stderr.split()[-1]
    assert Path(kept, "files/inner/file").exists()


def test_a_conflict_with_no_markers_outlasts_a_refused_or_failed_resolve(project):
    runs(project, "rm util.py")
    project.ask("b", "go", "--worktree")
    project.write("util.py", "mine\n")
    project.refusal("merge", "b", "--resolve", env={"PHANES_BRIDGE_BUDGET": "0.001"})
    assert "-base" in project.run("diff", "b").stdout
    project.model.script = lambda request: Died()
    project.run("merge", "b", "--resolve", "--wait", code=1)
    assert project.refusal("merge", "b")["code"] == "conflict"
    runs(project, "echo both > util.py")
    project.run("merge", "b", "--resolve", "--wait")
    project.run("merge", "b")
    assert (project.root / "util.py").read_text() == "both\n"


def test_a_resolve_with_no_conflict_changes_nothing(project):
    runs(project, "echo worker > util.py")
    project.ask("b", "go", "--worktree")
    project.write("mine.py", "mine\n")
    folders = project.root, Path(project.status("b")["cwd"])

    def observe():
        files = [contents(folder, skip={".git", ".phanes"}) for folder in folders]
        return files, project.run("diff", "b").stdout, project.status("b")["turn"]

    earlier = observe()
    assert project.refusal("merge", "b", "--resolve")["code"] == "no_conflict"
    assert observe() == earlier
    assert [one["path"] for one in project.json("merge", "b")["changes"]] == ["util.py"]


def test_a_worktree_stays_while_another_handle_works_in_it(project):
    project.model.queue("ok", HANG)
    project.ask("b", "go", "--worktree")
    project.run("spawn", "critic", "hold", "--cwd", project.status("b")["cwd"])
    assert project.refusal("close", "b")["code"] == "folder_in_use"
    assert codes(project.ask("b", "last", "--once")) == ["left_open"]
    project.run("stop", "critic")
    project.run("close", "b")
    assert "set critic --cwd" in project.ask("critic", "again", code=1)["error"]["hint"]


def test_a_worktree_with_no_work_goes_with_its_handle_or_a_refused_spawn(project):
    runs(project, "true")
    project.ask("b", "go", "--worktree", "--once")
    project.refusal("spawn", "c", "go", "--worktree", "--role", "critic")
    project.rest()
    assert [path for path in (project.root / ".phanes/worktrees").iterdir() if path.is_dir()] == []


def test_the_setup_runs_once_and_a_recycle_keeps_the_worktree(bridge):
    bridge.fake("os.system('pwd >> $HOME/folders'); result()")
    bridge.write(".phanes/bridge.toml", 'worktree_setup = "echo no npm; false"')
    assert "exited 1: no npm" in bridge.ask("b", "go", "--worktree", code=1)["error"]["message"]
    bridge.write(".phanes/bridge.toml", 'worktree_setup = "pwd >> $HOME/folders"')
    bridge.run("retry", "b", "--wait")
    bridge.run("recycle", "b")
    assert bridge.ask("b", "again", "--worktree")["generation"] == 2
    assert (bridge.home / "folders").read_text().split() == [bridge.status("b")["cwd"]] * 4


def test_a_merge_never_carries_the_bridges_settings(project):
    runs(project, "mkdir -p .phanes; echo 'retries = 9' > .phanes/bridge.toml; touch made")
    project.ask("b", "go", "--worktree")
    assert [one.path for one in Bridge(project.root, env=project.env).merge("b").changes] == [
        "made"
    ]
    assert not (project.root / ".phanes/bridge.toml").exists()


@pytest.mark.parametrize("how", [shutil.move, shutil.copytree])
def test_a_worktree_follows_its_project(bridge, how):
    bridge.fake("os.system('echo more >> util.py'); result()")
    bridge.ask("b", "go", "--worktree")
    bridge.rest()
    there = bridge.at(Path(how(bridge.root, bridge.root.with_name("there"))))
    there.ask("b", "again")
    there.run("merge", "b", "--close")
    assert (there.root / "util.py").read_text() == "base\nmore\nmore\n"
    assert not bridge.root.exists() or "+more\n+more" not in bridge.run("diff", "b").stdout


def test_a_project_below_the_root_and_its_rules_in_the_worktree(bridge, api):
    app = bridge.at(bridge.write("app/secret.txt", "swordfish").parent)
    bridge.git("add", "app")
    app.write(".phanes/bridge.toml", "")
    app.write("rules.json", {"permissions": {"deny": ["Read(/secret.txt)"]}})
    api.queue(Reply(tool="Read", tool_input={"file_path": "secret.txt"}), Reply.bash("touch made"))
    turn = app.ask("b", "go", "--worktree", *BASH, "--settings", "rules.json")
    assert ([one["path"] for one in turn["changes"]], "swordfish" in api.requests[-1].history) == (
        ["app/made"],
        False,
    )
    assert app.at(Path(app.status("b")["cwd"])).status("b")["turn"] == 1


def test_what_is_amiss_is_said(project):
    runs(project, "true")
    assert (
        "own --worktree"
        in project.refusal("spawn", "b", "go", "--", "--worktree", code=2)["message"]
    )
    project.ask("b", "go", "--worktree")
    shutil.rmtree(project.status("b")["cwd"])
    assert "folder is gone" in project.run("doctor", code=None).stdout
    assert "worktree" in project.ask("b", "again", code=1)["error"]["message"]
    assert project.refusal("spawn", "f", "go", "--from", "b")["code"] == "no_worktree"
    project.run("close", "b", "--force")
    shutil.rmtree(project.root / ".git")
    assert project.refusal("spawn", "c", "go", "--worktree")["code"] == "no_repository"


def test_a_forced_undo_drops_no_merged_work_of_another_handle(project):
    for name in ("api", "docs"):
        runs(project, f"echo {name} >> util.py")
        project.ask(name, "go", "--worktree")
    project.run("merge", "api", "--close")
    runs(project, "printf 'base\\napi\\ndocs\\n' > util.py")
    project.run("merge", "docs", "--resolve", "--wait")
    assert project.refusal("undo", "docs#1")["code"] == "in_the_way"
    project.run("undo", "docs#1", "--force")

    project.run("merge", "docs", "--close")
    assert "that is docs#2 alone" in project.run("diff", "docs").stderr
    assert (project.root / "util.py").read_text() == "base\napi\n"
