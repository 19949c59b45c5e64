"""What a turn changed, and taking it back."""

import shutil
from pathlib import Path

import pytest

from bridge import Bridge
from bridge.testing import Reply
from tests.support.scripted_model import Shell
from tests.support.workspace import BASH, codes, kill, until

pytestmark = pytest.mark.commands_in_process

EDITS = ("--permission-mode", "acceptEdits", *BASH)
FILES = {"old.txt": "old\n", "kept.txt": "one\n", "staged.txt": "one\n"}
COMMIT = "git -c user.name=w -c user.email=w@example.invalid commit -q -m work"


def write(path, content):
    return Reply(tool="Write", tool_input={"file_path": str(path), "content": content})


def changed(turn):
    return {one["path"]: one["status"] for one in turn["changes"]}


def files(bridge):
    skipped = {".git", ".phanes", "reports"}
    paths = (path for path in bridge.root.rglob("*") if not skipped & set(path.parts))
    return {path.name: path.read_bytes() for path in paths if path.is_file()}


@pytest.fixture
def bridge(bridge):
    bridge.repository(**FILES)
    return bridge


@pytest.fixture
def project(project):
    project.repository(**FILES)
    return project


def test_a_turn_has_exactly_its_changes_and_undo_gives_every_byte_back(bridge, api):
    bridge.write("kept.txt", b"dirty\r\n")
    bridge.write("untracked.bin", b"\0\xff")
    bridge.write("staged.txt", "staged\n")
    bridge.git("add", "staged.txt")
    before = files(bridge)
    shell = f"rm old.txt; printf '\\351\\n' >> kept.txt; git add new.txt; {COMMIT} new.txt"
    api.queue(write(bridge.root / "new.txt", "a\nb\n"), Reply.bash(shell))
    assert ", 3 files changed" in bridge.run("ask", "b", "build", *EDITS).stderr
    turn = bridge.json("result", "b")
    assert changed(turn) == {"kept.txt": "modified", "new.txt": "added", "old.txt": "deleted"}
    assert [(one["added"], one["removed"]) for one in turn["changes"]] == [(1, 0), (2, 0), (0, 1)]
    after, index = files(bridge), (bridge.root / ".git/index").read_bytes()
    with open(bridge.home / "patch", "wb") as patch:
        bridge.run("diff", "b", stdout=patch)

    said = bridge.run("undo", "b").stderr
    assert ("saved in" in said, "commits stay" in said, files(bridge)) == (True, True, before)
    assert (bridge.root / ".git/index").read_bytes() == index
    bridge.git("apply", bridge.home / "patch")
    assert files(bridge) == after
    assert "changed" not in bridge.run("ask", "b", "next").stderr
    assert "turn 1 have been undone" in api.requests[-1].prompt


def test_a_killed_turn_has_its_changes_and_a_retry_leaves_out_what_came_between(bridge, api):
    api.queue(Reply.bash("echo 1 > first; echo $$ > ../tool.pid; sleep 600"))
    bridge.run("spawn", "b", "build", *BASH)
    bridge.pid_in("../tool.pid")
    kill(bridge.in_a_tool("b")["claude_pid"])
    assert changed(bridge.wait(code=1)[0]) == {"first": "added"}
    bridge.write("mine", "between")
    api.queue(Reply.bash("echo 2 > second"))
    (turn,) = bridge.json("retry", "b", "--wait")["turns"]
    assert changed(turn) == {"first": "added", "second": "added"}
    bridge.run("undo", "b")
    assert {"first", "second", "mine"} & files(bridge).keys() == {"mine"}


def test_later_edits_are_in_the_way_until_it_is_forced(project, model):
    model.queue(Shell("echo worker > kept.txt"))
    project.ask("b", "build", *BASH)
    project.write("kept.txt", "mine")
    assert "kept.txt" in project.refusal("undo", "b")["message"]
    saved = Bridge(project.root, env=project.env).undo("b", force=True).saved
    assert (files(project)["kept.txt"], Path(saved, "kept.txt").read_text()) == (b"one\n", "mine")


def test_two_writers_in_one_folder_are_warned_and_a_reader_changed_nothing(bridge, api, gate):
    def work(request):
        if request.after_tool:
            return Reply(hold=gate)
        if "<read>" in request.prompt:
            return Reply(tool="Read", tool_input={"file_path": str(bridge.root / "kept.txt")})
        return Reply.bash("echo $$ > util.py")

    api.script = work
    for name, prompt in (("a", "write"), ("b", "write"), ("reader", "<read>")):
        bridge.run("spawn", name, prompt, *BASH)
    until(lambda: len(api.requests) == 6)
    assert bridge.refusal("diff", "a", code=3)["code"] == "still_running"
    gate.set()
    a, b, reader = bridge.wait()
    assert (codes(a), codes(b), codes(reader), reader["changes"]) == (["shared_changes"],) * 2 + (
        [],
        [],
    )
    assert ("b#1" in a["warnings"][0]["message"], "--worktree" in b["warnings"][0]["message"]) == (
        True,
        True,
    )
    assert bridge.refusal("undo", "a")["code"] == "shared_changes"


def test_undo_waits_for_a_turn_that_runs_in_the_folder(project, model, gate):
    model.queue(Shell("touch made"), Reply(hold=gate))
    project.ask("b", "build", *BASH)
    project.run("spawn", "other", "go")
    project.running("other")
    assert project.refusal("undo", "b")["code"] == "folder_in_use"


@pytest.mark.parametrize("cause", ["repository", "track_changes", "git 2.38", "not known"])
def test_changes_that_cannot_be_known_fail_no_turn_and_the_commands_say_why(project, cause):
    project.model.queue(Shell(": > made"))
    (project.home / "sleep").symlink_to(shutil.which("sleep"))  # it stands in for claude
    if cause == "repository":
        shutil.rmtree(project.root / ".git")
    project.env |= {
        "track_changes": {"PHANES_BRIDGE_TRACK_CHANGES": "false"},
        "git 2.38": {"PATH": str(project.home)},
        "not known": {"PHANES_BRIDGE_TRACK_TIMEOUT": "0"},
    }.get(cause, {})
    turn = project.ask("b", "build")
    assert (turn["changes"], codes(turn)) == (None, ["changes_unknown"] * (cause == "not known"))
    assert all(cause in project.refusal(command, "b")["message"] for command in ("diff", "undo"))


def test_an_undo_that_is_killed_is_taken_back_by_the_next_command(bridge):
    bridge.fake("os.unlink('old.txt'); open('kept.txt', 'w').write('two'); result()")
    bridge.ask("b", "build")
    after = files(bridge)
    bridge.run("undo", "b", env=bridge.crash_at("after:file renamed"), code=-9)
    assert files(bridge) != after
    bridge.run("status")
    assert files(bridge) == after
