"""What becomes a commit of a run's branch, and what doesn't."""

import shutil

import pytest

from bridge import Bridge
from bridge.testing import Reply
from tests.support.scripted_model import Printed, Shell
from tests.support.task_files import (
    CHECK,
    files_on,
    in_process_worker,
    make_repository,
    run,
    subjects,
    write_tasks,
)

pytestmark = pytest.mark.long

# Checks run side by side, and tasks land as their checks end. With this, the task `a` lands first.
A_FIRST = """case $PWD in */night.[bc]-*)
until git log --format=%s bridge/night | grep -qx a; do sleep 0.02; done; esac; """


def test_a_task_is_one_commit_of_the_user_and_nothing_else_of_theirs_changes(night):
    night.write("shared", "uncommitted\n")
    night.write(".git/hooks/reference-transaction", "#!/bin/sh\nexit 1\n").chmod(0o755)
    write_tasks(night, {"Add": {"prompt": "$ cat shared > copy", "title": "Copy it"}})
    before = night.git("status", "--porcelain", "--branch")
    done = night.run("run", "night.toml")
    commit = night.git("rev-parse", "--short=7", "bridge/night").strip()
    started, landed, totals = done.stdout.splitlines()
    assert started == "Add  running"
    assert (landed.split("  ")[:4], landed[-7:]) == (["Add", "landed", "1 file", "$0.01"], commit)
    assert totals == "1 of 1 task landed on bridge/night, $0.01; report in reports/bridge/night.md"
    assert "uncommitted_work" in done.stderr
    assert night.git("status", "--porcelain", "--branch") == before
    assert night.git("show", "bridge/night:copy") == "first\n"
    said = night.git("log", "-1", "--format=%an|%ce|%B", "bridge/night")
    assert said == "The user|user@example.invalid|Copy it\n\nBridge-Task: night.add\n\n"
    assert (night.home / "runs").read_text().split() == ["ran"] * 2  # the base, and the turn
    assert night.json("status")["handles"] == []
    assert night.json("history", "night.add")["turns"][0]["work"] == "landed"
    assert len(night.git("worktree", "list").splitlines()) == 1
    shutil.rmtree(night.root / ".phanes")
    night.git("fsck", "--strict", "--no-dangling")
    assert run(night)["states"] == {"Add": "landed"}
    assert subjects(night) == ["Copy it"]


def test_a_conflict_and_a_joint_failure_go_back_to_their_workers(night, model):
    write_tasks(
        night,
        {
            "a": "$ echo a > shared; touch one",
            "b": "$ echo b > shared\nfix$ grep -q '^<<<<' shared && echo ab > shared",
            "c": "$ touch two\nfix$ git checkout -q . && mv two three",
        },
        check=A_FIRST + CHECK,
    )
    result = run(night)
    assert [task["reworks"] for task in result["tasks"]] == [0, 1, 1]
    assert files_on(night) == {"shared", "one", "three"}
    assert night.git("show", "bridge/night:shared") == "ab\n"


def test_a_landing_goes_back_at_most_reworks_times_and_retry_sends_it_again(night, model):
    fix = 'test -e "$HOME/may" && mv two three || date +%N >> two'
    tasks = {"a": "$ touch one", "b": f"$ touch two\nfix$ {fix}"}
    write_tasks(night, tasks, check=A_FIRST + CHECK, reworks=2)
    assert run(night, code=1)["states"] == {"a": "landed", "b": "check_failed"}
    assert len(model.requests) == 2 + 2
    assert night.refusal("merge", "night.b")["code"] == "is_a_task"
    assert "merge" not in night.refusal("close", "night.b")["hint"]
    assert run(night, code=1)["states"]["b"] == "check_failed"
    assert len(model.requests) == 2 + 2
    (night.home / "may").touch()
    assert run(night, "--retry")["states"]["b"] == "landed"


def test_with_no_rework_a_conflict_fails_where_status_shows_it(night, model):
    tasks = {"a": "$ echo a > shared", "b": "$ echo b > shared\nfix$ echo ab > shared"}
    write_tasks(night, tasks, reworks=0, check=None, unchecked=True)
    assert run(night, code=1)["states"] == {"a": "landed", "b": "conflict"}
    assert (night.status("night.b")["error"], len(model.requests)) == ("conflict", 2)
    run(night, "--retry")
    assert night.git("show", "bridge/night:shared") == "ab\n"


def test_a_conflict_with_no_markers_is_resolved_only_by_touching_its_file(night, model):
    tasks = {
        "a": r"$ printf '\0a' > image; rm shared",
        "b": r"$ printf '\0b' > image; echo b > shared" + "\nfix$ rm -f shared",
    }
    write_tasks(night, tasks, reworks=1, check=None, unchecked=True)
    error = run(night, code=1)["tasks"][1]["error"]
    assert error["message"] == "its work conflicts with bridge/night in image"
    assert night.git("show", "bridge/night:image") == "\0a"
    model.queue(Shell("touch image"))
    run(night, "--retry")
    assert (night.git("show", "bridge/night:image"), files_on(night)) == ("\0b", {"image"})


def test_a_commit_whose_changes_a_task_has_dropped_is_saved_after_the_branch_moved(night):
    commit = "echo 1 > dropped; git add dropped; git commit -qm mine; rm dropped"
    write_tasks(night, {"a": "$ touch a", "b": f"$ {commit}; touch b"}, check=A_FIRST + CHECK)
    run(night)
    assert files_on(night) == {"shared", "a", "b"}
    (patch,) = night.state.glob("git/saved/*/commit-*.patch")
    assert "dropped" in patch.read_text()


def test_a_pass_that_needs_an_ignored_file_does_not_count(night):
    check = "test ! -e uses || test -e helper.local"
    task = "$ touch uses helper.local\nfix$ touch helper.local && git add -f helper.local"
    write_tasks(night, {"a": task}, check=check)
    result = run(night)
    assert (result["tasks"][0]["reworks"], files_on(night)) == (
        1,
        {"shared", "uses", "helper.local"},
    )
    assert "helper.local" in result["warnings"][0]["message"]


def test_a_pass_that_needs_a_folder_which_git_lacks_does_not_count(night):
    night.write(".phanes/bridge.toml", "worktree_setup = 'mkdir tmp'")
    task = "$ mkdir -p logs/old logs/new; touch uses tmp/x.local logs/new/x.local"
    task += "\nfix$ mkdir logs; touch logs/.keep"
    write_tasks(night, {"a": task}, check="test -d tmp -a -d logs", allow_failing_base=True)
    run(night)
    assert files_on(night) == {"shared", "uses", "logs/.keep"}


def test_a_pass_that_needs_an_earlier_build_does_not_count(night):
    night.write(".git/info/exclude", "build/\ndist/\ntarget/\nnode_modules/\n")
    night.write(".phanes/bridge.toml", "worktree_setup = 'mkdir dist; touch dist/set-up'")
    tag = "echo 'Signature: 8a477f597d28d172789f06886806bc55' > target/CACHEDIR.TAG"
    task = f"$ mkdir build target node_modules; {tag}; touch uses build/made node_modules/dep"
    task += "\nfix$ test -e target || touch source"
    check = "test -e dist/set-up -a -e node_modules/dep && test -e source -o -e build/made"
    write_tasks(night, {"a": task}, check=check, allow_failing_base=True)
    assert run(night)["tasks"][0]["reworks"] == 1
    assert files_on(night) == {"shared", "uses", "source"}
    assert [one.name for one in night.state.glob("git/saved/*/files/*/*")] == ["made"]


def test_in_a_subfolder_all_the_work_lands_and_nothing_of_the_set_up(project, model):
    make_repository(project, **{"app/tests/old": "", "app/edited": ""})
    model.script, app = in_process_worker, project.at(project.root / "app")
    app.write(".phanes/bridge.toml", "worktree_setup = 'echo up > edited; touch made made.local'")
    second = "$ touch kept.local; git add -f kept.local; git commit -qm mine; git switch -qc side"
    tasks = {"a": "$ touch tests/new", "b": {"prompt": second, "protect": "app/tests/**"}}
    write_tasks(app, tasks, check=A_FIRST + "test -e made -a -e made.local")
    assert run(app)["warnings"] == []
    changed = project.git("diff", "--name-only", "HEAD", "bridge/night").split()
    assert (changed, subjects(project)) == (["app/kept.local", "app/tests/new"], ["a", "b"])


def test_half_done_and_empty_work_does_not_land_and_blocks_what_needs_it(night, model):
    tasks = {
        "asks": "$ touch broken\nsay: **BLOCKED:** which ``` port?\nfix$ mv broken fine",
        "idle": "say: Nothing to do.",
        "looks": {"prompt": "say: Fine.", "allow_unchanged": True},
        "later": {"prompt": "$ touch later", "after": ["asks", "looks"]},
    }
    write_tasks(night, tasks)
    result = run(night, code=1)
    expected = {"asks": "worker_blocked", "idle": "unchanged", "looks": "unchanged"}
    assert result["states"] == expected | {"later": "blocked"}
    assert len(model.requests) == 3
    assert "open your answer with `BLOCKED:`" in model.requests[0].prompt
    assert [one["handle"] for one in night.json("status")["handles"]] == [
        "night.asks",
        "night.idle",
    ]
    report = (night.root / "reports/bridge/night.md").read_text()
    assert "\n````text\n**BLOCKED:** which ``` port?\n````\n" in report
    assert "- Files: `broken` (new)" in report
    night.ask("night.asks", "Port 80.")
    assert run(night, code=1)["states"] == expected | {"asks": "landed", "later": "landed"}


def test_a_secret_does_not_land_unless_the_branch_has_it_already(project, model):
    public, secret = "a-value-that-is-in-the-base", "a-value-that-nobody-may-see"
    make_repository(project, **{".worktreeinclude": "env.local\n", "example": public})
    project.write("env.local", "PIN=1\n")
    project.env |= {"MY_TOKEN": secret, "OLD_TOKEN": public}
    model.queue(
        Shell('echo "is $MY_TOKEN" > a', then=f"I used {secret}"),
        Shell("cp env.local b"),
        Shell("echo $OLD_TOKEN > c"),
    )
    write_tasks(project, dict.fromkeys("abc", "go"), parallel=1, check=None, unchecked=True)
    result = run(project, code=1)
    assert result["states"] == {"a": "secret_found", "b": "secret_found", "c": "landed"}
    assert secret not in f"{result}{(project.root / 'reports/bridge/night.md').read_text()}"


def test_a_worker_has_your_uncommitted_deny_rules_which_never_land(project, model):
    make_repository(project, **{".claude/settings.json": "{}"})
    project.write(".claude/settings.json", {"permissions": {"deny": ["WebFetch"]}})
    project.agent("builder")
    model.queue(Shell("grep -c WebFetch .claude/settings.json > seen; ls .claude/agents >> seen"))
    write_tasks(project, {"a": "go"}, check=None, unchecked=True)
    (task,) = Bridge(project.root, env=project.env).run("night.toml").tasks
    assert [one.path for one in task.changes] == ["seen"]
    assert project.git("show", "bridge/night:seen") == "1\nbuilder.md\n"


def test_a_submodule_is_at_the_commit_that_the_branch_names(night):
    library = night.at(night.home / "library")
    library.root.mkdir()
    library.repository(version="1")
    night.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.root, "lib")
    night.git("commit", "-qm", "Add it")
    night.write("lib/version", "2")
    night.git("commit", "-qam", "Newer", cwd=night.root / "lib")
    night.git("commit", "-qam", "Use the newer")
    task = f"$ cp lib/version seen; git -C {night.root} branch --force bridge/night HEAD"
    write_tasks(night, {"a": task}, check='cat lib/version >> "$HOME/runs"', base="HEAD^")
    run(night)
    assert night.git("show", "bridge/night:seen") == "1"
    assert (night.home / "runs").read_text() == "112"  # the base, the turn and the landing


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_content_in_lfs_is_in_the_users_repository(night):
    night.git("lfs", "install", "--local")
    night.git("lfs", "track", "*.bin")
    night.git("add", ".gitattributes")
    night.git("commit", "-qm", "Track")
    second = {"prompt": "$ cat a.bin a.bin > b.bin", "after": "a"}
    write_tasks(night, {"a": "$ echo big > a.bin", "b": second}, check=None, unchecked=True)
    run(night)
    shutil.rmtree(night.root / ".phanes")
    assert night.git("show", "bridge/night:b.bin").startswith("version https://git-lfs")
    night.git("switch", "-q", "bridge/night")
    assert (night.root / "b.bin").read_text() == "big\nbig\n"


def test_a_worker_with_a_schema_can_say_that_it_is_blocked(night, model):
    answer = Printed("", structured_output={"files": 1, "summary": "BLOCKED: which port?"})
    model.queue(Shell("touch half", then=answer))
    task = {"prompt": "go", "schema": str(night.write("schema.local", {"type": "object"}))}
    write_tasks(night, {"a": task}, check=None, unchecked=True)
    assert run(night, code=1)["tasks"][0]["error"]["message"] == "which port?"


def test_a_pass_does_not_cover_a_large_file_that_has_changed_since(night, model, gate):
    model.queue(Shell("truncate -s 11M large", then=Reply(hold=gate)))
    write_tasks(night, {"a": "go"}, check="! grep -q bad large", allow_failing_base=True, reworks=0)
    run(night, "--wait-for", "0", code=3)
    gate.set()
    night.wait("night.a")
    with next(night.root.glob(".phanes/worktrees/*/large")).open("a") as large:
        large.write("bad")
    assert run(night, code=1)["states"] == {"a": "check_failed"}
