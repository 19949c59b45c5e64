"""Builders side by side, each in a worktree of its own."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from bridge import Bridge
from bridge.testing import Reply
from tests.git.repos import contents
from tests.support.workspace import BASH, codes, until

pytestmark = pytest.mark.commands_in_process

WORK = {"a": "echo a > util.py", "b": "echo b > other.py", "c": "echo c > util.py"}


@pytest.fixture(autouse=True)
def repository(bridge):
    bridge.repository(**{"util.py": "base\n", ".gitignore": "CLAUDE.md\n"})


def runs(bridge, command):
    bridge.fake(f"os.system({command!r}); result()")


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
    for command in re.findall(r"`phanes-bridge (.*?)`", refused["hint"]):
        bridge.run(*shlex.split(command))
    assert [(bridge.root / name).read_text() for name in ("util.py", "other.py")] == [
        "both\n",
        "b\n",
    ]
    bridge.run("close", "--all")
    assert len(bridge.git("worktree", "list").splitlines()) == 1
    assert "+a" in bridge.run("diff", "a#1").stdout


def test_nothing_but_force_deletes_unmerged_work_and_that_keeps_its_patch(bridge):
    runs(bridge, "echo mine > util.py")
    assert codes(bridge.ask("b", "go", "--worktree", "--once")) == ["left_open"]
    bridge.run("gc", "--older-than", "0")
    worktree = Path(bridge.status("b")["cwd"])
    assert (worktree / "util.py").read_text() == "mine\n"
    (kept,) = bridge.json("close", "b", "--force")["kept"]
    bridge.git("apply", Path(kept, "unmerged.patch"))
    assert (worktree.exists(), (bridge.root / "util.py").read_text()) == (False, "mine\n")


def test_work_that_no_patch_can_hold_is_named_and_keeps_the_handle_open(bridge):
    runs(bridge, "git init --quiet inner; touch inner/file made")
    bridge.ask("b", "go", "--worktree")
    assert "not git's: inner" in bridge.run("diff", "b").stderr
    assert "`phanes-bridge close b --force`" in bridge.run("merge", "b", "--close").stderr
    assert ((bridge.root / "made").exists(), bridge.status("b")["state"]) == (True, "idle")
    kept = bridge.run("close", "b", "--force").stderr.split()[-1]
    assert Path(kept, "files/inner/file").exists()


def test_a_conflict_with_no_markers_outlasts_a_refused_or_failed_resolve(bridge):
    runs(bridge, "rm util.py")
    bridge.ask("b", "go", "--worktree")
    bridge.write("util.py", "mine\n")
    bridge.refusal("merge", "b", "--resolve", env={"PHANES_BRIDGE_BUDGET": "0.001"})
    assert "-base" in bridge.run("diff", "b").stdout
    bridge.fake("sys.exit()")
    bridge.run("merge", "b", "--resolve", "--wait", code=1)
    assert bridge.refusal("merge", "b")["code"] == "conflict"
    runs(bridge, "echo both > util.py")
    bridge.run("merge", "b", "--resolve", "--wait")
    bridge.run("merge", "b")
    assert (bridge.root / "util.py").read_text() == "both\n"


def test_a_resolve_with_no_conflict_changes_nothing(bridge):
    runs(bridge, "echo worker > util.py")
    bridge.ask("b", "go", "--worktree")
    bridge.write("mine.py", "mine\n")
    folders = bridge.root, Path(bridge.status("b")["cwd"])

    def observe():
        files = [contents(folder, skip={".git", ".phanes"}) for folder in folders]
        return files, bridge.run("diff", "b").stdout, bridge.status("b")["turn"]

    earlier = observe()
    assert bridge.refusal("merge", "b", "--resolve")["code"] == "no_conflict"
    assert observe() == earlier
    assert [one["path"] for one in bridge.json("merge", "b")["changes"]] == ["util.py"]


def test_a_worktree_stays_while_another_handle_works_in_it(bridge):
    bridge.fake("hang() if 'hold' in prompt else result()")
    bridge.ask("b", "go", "--worktree")
    bridge.run("spawn", "critic", "hold", "--cwd", bridge.status("b")["cwd"])
    assert bridge.refusal("close", "b")["code"] == "folder_in_use"
    assert codes(bridge.ask("b", "last", "--once")) == ["left_open"]
    bridge.run("stop", "critic")
    bridge.run("close", "b")
    assert "set critic --cwd" in bridge.ask("critic", "again", code=1)["error"]["hint"]


def test_a_worktree_with_no_work_goes_with_its_handle_or_a_refused_spawn(bridge):
    runs(bridge, "true")
    bridge.ask("b", "go", "--worktree", "--once")
    bridge.refusal("spawn", "c", "go", "--worktree", "--role", "critic")
    bridge.rest()
    assert [path for path in (bridge.root / ".phanes/worktrees").iterdir() if path.is_dir()] == []


def test_the_setup_runs_once_and_a_recycle_keeps_the_worktree(bridge):
    runs(bridge, "pwd >> $HOME/folders")
    bridge.write(".phanes/bridge.toml", 'worktree_setup = "echo no npm; false"')
    assert "exited 1: no npm" in bridge.ask("b", "go", "--worktree", code=1)["error"]["message"]
    bridge.write(".phanes/bridge.toml", 'worktree_setup = "pwd >> $HOME/folders"')
    bridge.run("retry", "b", "--wait")
    bridge.run("recycle", "b")
    assert bridge.ask("b", "again", "--worktree")["generation"] == 2
    assert (bridge.home / "folders").read_text().split() == [bridge.status("b")["cwd"]] * 4


def test_a_merge_never_carries_the_bridges_settings(bridge):
    runs(bridge, "mkdir -p .phanes; echo 'retries = 9' > .phanes/bridge.toml; touch made")
    bridge.ask("b", "go", "--worktree")
    assert [one.path for one in Bridge(bridge.root, env=bridge.env).merge("b").changes] == ["made"]
    assert not (bridge.root / ".phanes/bridge.toml").exists()


@pytest.mark.parametrize("how", [shutil.move, shutil.copytree])
def test_a_worktree_follows_its_project(bridge, how):
    runs(bridge, "echo more >> util.py")
    bridge.ask("b", "go", "--worktree")
    bridge.rest()
    there = bridge.at(Path(how(bridge.root, bridge.root.with_name("there"))))
    there.ask("b", "again")
    there.run("merge", "b", "--close")
    assert (there.root / "util.py").read_text() == "base\nmore\nmore\n"
    assert not bridge.root.exists() or "+more\n+more" not in bridge.run("diff", "b").stdout


def test_a_project_below_the_root_and_its_rules_in_the_worktree(bridge, api):
    app = bridge.at(bridge.write("app/secret.txt", "swordfish").parent)
    app.write(".phanes/bridge.toml", "")
    app.write("rules.json", {"permissions": {"deny": ["Read(/secret.txt)"]}})
    api.queue(Reply(tool="Read", tool_input={"file_path": "secret.txt"}), Reply.bash("touch made"))
    turn = app.ask("b", "go", "--worktree", *BASH, "--settings", "rules.json")
    assert ([one["path"] for one in turn["changes"]], "swordfish" in api.requests[-1].history) == (
        ["app/made"],
        False,
    )
    assert app.at(Path(app.status("b")["cwd"])).status("b")["turn"] == 1


def test_what_is_amiss_is_said(bridge):
    runs(bridge, "true")
    assert (
        "own --worktree"
        in bridge.refusal("spawn", "b", "go", "--", "--worktree", code=2)["message"]
    )
    bridge.ask("b", "go", "--worktree")
    shutil.rmtree(bridge.status("b")["cwd"])
    assert "folder is gone" in bridge.run("doctor", code=None).stdout
    assert "worktree" in bridge.ask("b", "again", code=1)["error"]["message"]
    assert bridge.refusal("spawn", "f", "go", "--from", "b")["code"] == "no_worktree"
    bridge.run("close", "b", "--force")
    shutil.rmtree(bridge.root / ".git")
    assert bridge.refusal("spawn", "c", "go", "--worktree")["code"] == "no_repository"


def test_undo_says_that_forcing_it_would_drop_anothers_merged_work(bridge):
    for name in ("api", "docs"):
        runs(bridge, f"echo {name} >> util.py")
        bridge.ask(name, "go", "--worktree")
    bridge.run("merge", "api", "--close")
    runs(bridge, "printf 'base\\napi\\ndocs\\n' > util.py")
    bridge.run("merge", "docs", "--resolve", "--wait")
    assert "take that out of the project" in bridge.refusal("undo", "docs#1")["hint"]

    bridge.run("merge", "docs", "--close")
    assert "that is docs#2 alone" in bridge.run("diff", "docs").stderr
    saved = bridge.root / bridge.refusal("undo", "docs")["hint"].split()[-1]
    assert "base\napi\n" in [path.read_text() for path in saved.glob("*/project/util.py")]
