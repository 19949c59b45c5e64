"""`close`, `gc` and `agents migrate` save all that has no other copy, and say where."""

import os
import random
from pathlib import Path

import pytest

from bridge.git.gc import size_of
from bridge.lifecycle import handles
from tests.git.repos import contents
from tests.support.scripted_model import HANG, Shell
from tests.support.workspace import codes

pytestmark = pytest.mark.long

GIT = "git -c user.name=T -c user.email=t@localhost"


def work(project, command, *options):
    project.model.queue(Shell(command))
    return project.ask("w", "go", "--worktree", *options)


def saved_files(project):
    return {
        str(path).partition("/files/")[2]: path.read_text()
        for path in project.state.glob("git/*/*/files/**/*")
        if path.is_file()
    }


@pytest.mark.parametrize("how", ["--once", "close", "merge"])
def test_ignored_results_are_saved_but_not_caches_copies_or_the_setups_output(project, how):
    project.repository(**{".gitignore": "results/\nvendor/\n__pycache__/\nCLAUDE.md\n"})
    project.write("CLAUDE.md", "rules")
    setup = "mkdir results vendor; touch vendor/lib results/.keep"
    project.write(".phanes/bridge.toml", f'worktree_setup = "{setup}"')
    command = "echo 1 > results/run.csv; mkdir vendor/__pycache__; touch vendor/__pycache__/a"
    if how == "--once":
        said = work(project, command, how)["warnings"][0]["message"]
    else:
        work(project, command)
        project.write("CLAUDE.md", "newer rules")
        said = project.run(how, "w", *["--close"] * (how == "merge")).stderr
    assert saved_files(project) == {"results/run.csv": "1\n"}
    assert str(*project.state.glob("git/saved/*")) in said
    assert "saved" not in project.run("status").stderr
    assert len(project.git("worktree", "list").splitlines()) == 1


def test_an_ordinary_job_with_a_setup_and_a_test_run_closes_with_one_line(project):
    ignored = "node_modules/\n.venv/\n__pycache__/\n.env\n"
    project.repository(**{".gitignore": ignored, ".worktreeinclude": ".env", "src/a.py": ""})
    for name in ("node_modules/pkg/index.js", ".venv/bin/python", ".env"):
        project.write(name, "1")
    setup = "ln -s $PHANES_BRIDGE_PROJECT/node_modules .; mkdir .venv; touch .venv/python"
    project.write(".phanes/bridge.toml", f'worktree_setup = "{setup}"')
    caches = "src/__pycache__ .pytest_cache .venv/new"
    run = f"mkdir {caches}; for d in {caches}; do echo '*' | tee $d/.gitignore > $d/result; done"
    work(project, f"echo 1 > src/a.py; {run}; {GIT} commit -qam work")
    assert project.run("merge", "w", "--close").stderr == "merged 1 file of w, and closed it\n"
    assert [*project.state.glob("git/saved/*"), *project.state.glob("git/unmerged/*")] == []


def test_what_a_filter_hides_from_git_is_saved(project):
    project.repository(**{".gitattributes": "*.nb filter=strip\n", "a.nb": "1\n", "b.nb": "1\n"})
    project.git("config", "filter.strip.clean", "sed /output/d")
    assert codes(work(project, "echo output >> a.nb", "--once")) == ["work_saved"]
    assert [path.read_text() for path in project.state.glob("git/*/*/files/*")] == ["1\noutput\n"]
    assert len(project.git("worktree", "list").splitlines()) == 1


def test_only_the_bridges_own_files_in_the_reports_folder_are_left_out(project):
    project.repository(**{"reports/q3.md": "1\n", "reports/sales-2024.json": "1\n"})
    project.write(".phanes/bridge.toml", 'reports_dir = "reports"')
    work(project, "mkdir .phanes; echo 2 | tee reports/* > .phanes/bridge.toml")
    merged = project.json("merge", "w", "--close")
    assert [one["path"] for one in merged["changes"]] == [
        "reports/q3.md",
        "reports/sales-2024.json",
    ]
    assert list(saved_files(project)) == [".phanes/bridge.toml"]


def test_a_commit_that_head_has_left_is_unmerged_work_and_force_keeps_it(project):
    project.repository()
    project.git("config", "core.logAllRefUpdates", "false")
    work(project, f"echo 1 > a; git add a; {GIT} commit -qm mine; git checkout -q HEAD~")
    assert "commit" in project.refusal("close", "w")["message"]
    (kept,) = project.json("close", "w", "--force")["kept"]
    project.git("am", *Path(kept).glob("commit-*.patch"))
    assert (project.root / "a").read_text() == "1\n"


@pytest.mark.parametrize(
    ("then", "patches"),
    [
        (f"echo 2 > a; {GIT} commit -qa --amend -m again", 0),
        ("git reset -q --soft HEAD~; echo 2 > a", 0),
        ("git checkout -q HEAD~; git checkout -q -", 0),
        ("git branch side; git checkout -q HEAD~", 0),
        ("git reset -q --hard HEAD~", 1),
        ("git restore --source=HEAD~ .", 1),
        (f"echo 2 > b; git add b; {GIT} commit -qm more; git restore --source=HEAD~2 a", 1),
        ("echo 2 > a", 0),
        (f"mkdir __pycache__; touch __pycache__/a.pyc; git add -A; {GIT} commit -qm all", 0),
    ],
)
def test_ordinary_use_of_git_never_keeps_a_handle_open(project, then, patches):
    project.repository()
    work(project, f"echo 1 > a; git add a; {GIT} commit -qm mine; {then}")
    assert project.json("merge", "w", "--close")["closed"]
    assert len([*project.state.glob("git/saved/*/*.patch")]) == patches


def test_a_subagents_worktree_is_unmerged_work_even_if_ignored(project):
    project.repository(**{".gitignore": ".claude/worktrees/\n"})
    work(project, "git worktree add -q .claude/worktrees/agent; echo 1 > .claude/worktrees/agent/a")
    assert ".claude/worktrees/agent" in project.refusal("close", "w")["message"]
    project.run("close", "w", "--force")
    assert saved_files(project)[".claude/worktrees/agent/a"] == "1\n"


def test_a_folder_that_cannot_be_read_is_unmerged_work(project, monkeypatch):
    project.repository()
    work(project, "mkdir closed; chmod 0 closed")
    scandir = os.scandir

    def as_a_user(path):  # root can read any folder
        if str(path).endswith("/closed"):
            raise PermissionError
        return scandir(path)

    monkeypatch.setattr(os, "scandir", as_a_user)
    assert project.refusal("close", "w")["message"].endswith(" closed")
    assert Path(*project.json("close", "w", "--force")["kept"], "files/closed").is_dir()


@pytest.mark.parametrize("step", ["rename", "ledger"])
def test_a_forced_close_that_fails_leaves_the_handle_open_and_whole(project, monkeypatch, step):
    project.repository(**{".gitignore": "out\n"})
    work(project, "echo 1 | tee a out")
    folder, rename, close_all = project.status("w")["cwd"], os.rename, handles.close_all
    earlier = contents(folder)

    def failing_rename(old, new):
        if old == folder:
            raise PermissionError(13, "Permission denied", old)
        rename(old, new)

    def failing_close(tx, chosen, *args):
        if chosen:
            raise OSError(5, "Input/output error")
        close_all(tx, chosen, *args)

    with monkeypatch.context() as patch:
        if step == "rename":
            patch.setattr(os, "rename", failing_rename)
        else:
            patch.setattr(handles, "close_all", failing_close)
        assert project.run("close", "w", "--force", code=None).returncode
    assert (project.status("w")["state"], contents(folder)) == ("idle", earlier)
    project.run("close", "w", "--force")
    assert saved_files(project) == {"out": "1\n"}


def test_a_repository_with_no_commit_is_left_with_no_branch(project):
    project.git("init", "-q")
    work(project, f"echo 1 > a; git add a; {GIT} commit -qm first")
    project.run("merge", "w", "--close")
    assert (project.git("for-each-ref"), (project.root / "a").read_text()) == ("", "1\n")


def test_a_commit_that_an_unfinished_rebase_has_yet_to_replay_is_saved(project):
    project.repository()
    commits = "; ".join(f"echo 1 > {name}; git add .; {GIT} commit -qm {name}" for name in "ab")
    work(project, f"{commits}; {GIT} rebase -q --exec false HEAD~2 || true")
    (kept,) = project.json("close", "w", "--force")["kept"]
    assert "+++ b/b" in Path(*Path(kept).glob("commit-*")).read_text()


def test_gc_lists_all_that_it_deletes_with_true_sizes(project):
    project.repository(a="1")
    project.model.queue(Shell("echo 2 > a"))
    project.ask("w", "go")
    project.write("a", "mine" * 1000)
    saved = Path(project.json("undo", "w", "--force")["saved"]).parent
    assert str(saved) in project.run("gc", "--older-than", "0s", "--dry-run").stdout
    listed, size = (
        project.json("gc", "--older-than", "0s", "--dry-run"),
        size_of(f"{project.state}/git"),
    )
    assert project.json("gc", "--older-than", "0s") == listed | {"dry_run": False}
    assert (saved.exists(), size - size_of(f"{project.state}/git")) == (False, listed["bytes"])


def test_gc_keeps_an_answer_that_a_queued_turn_needs(project):
    project.model.queue("<the answer>", HANG)
    project.ask("source", "go")
    project.run("spawn", "w", "hold")
    project.run("resume", "w", "use it", "--with", "source")
    project.run("close", "source")
    assert project.json("gc", "--older-than", "0")["removed"] == []
    project.run("stop", "w")
    project.run("retry", "w#2", "--wait")
    assert "<the answer>" in project.model.requests[-1].prompt


def test_an_explicit_age_frees_the_snapshots_of_open_handles_and_names_the_turns(project):
    project.repository()

    def write(request):
        (project.root / "data").write_bytes(random.Random(request.prompt).randbytes(100_000))
        return Shell("true")

    project.model.script = write
    for prompt in "abc":
        project.ask("w", prompt)
    assert project.json("gc")["removed"] == []
    assert "w#1 to w#3" in project.run("gc", "--older-than", "0", "--dry-run").stderr
    done = project.json("gc", "--older-than", "0")
    assert (done["no_undo"], done["bytes"] > 300_000) == (["w#1", "w#2", "w#3"], True)
    assert project.refusal("undo", "w")["code"] == "pruned"
    assert codes(project.ask("w", "d")) == []
    assert project.json("undo", "w")["files"] == ["data"]


def test_agents_migrate_saves_what_it_rewrites_also_outside_a_repository(project):
    text = "---\nname: a\ndescription: d\neffort: high\n---\n"
    agent = project.write(".claude/agents/a.md", text)
    saved = project.json("agents", "migrate")["saved"]
    assert "effort_class" in agent.read_text()
    assert Path(saved, ".claude/agents/a.md").read_text() == text
    assert [one["kind"] for one in project.json("gc", "--older-than", "0")["removed"]] == ["saved"]
