"""What a check writes is not the worker's work, and what it prints stays text."""

import re
from pathlib import Path
from unittest import mock

import pytest

from bridge.checks import foreground
from bridge.checks.failures import failure_of
from bridge.git import worktrees
from bridge.git.put_back import snapshot_worktree
from bridge.git.snapshot_store import load
from bridge.runner.open_ledger import open_ledger
from bridge.store.project import Project
from bridge.testing import Reply
from bridge.tracking.repositories import project_site
from tests.support import seams
from tests.support.scripted_model import Shell
from tests.support.workspace import codes, until

pytestmark = pytest.mark.long

WRITES = "echo check >> work; echo new > report.xml; rm kept; echo log > ignored.log"
FILES = {"kept": "kept\n", ".gitignore": "*.log\n"}


def folder_of(project, handle):
    return Path(project.status(handle)["cwd"])


def test_in_a_worktree_it_is_saved_and_put_back(project, model):
    project.repository(**FILES)
    model.queue(Shell("echo worker > work"))
    large = "truncate -s 11M large"
    turn = project.ask("a", "go", "--worktree", "--check", f"{WRITES}; {large}")
    folder = folder_of(project, "a")
    assert [(folder / name).read_text() for name in ("work", "kept")] == ["worker\n", "kept\n"]
    assert (folder / "ignored.log").exists()
    (warning,) = turn["warnings"]
    assert warning["code"] == "check_wrote"
    assert "kept, large, report.xml, work;" in warning["message"]
    saved = Path(warning["message"].rpartition(" in ")[2])
    assert next(saved.rglob("work")).read_text() == "worker\ncheck\n"
    assert [one["path"] for one in turn["changes"]] == ["work"]
    assert [one["path"] for one in project.json("diff", "a")["changes"]] == ["work"]


def test_it_is_put_back_after_a_stop_too(project):
    project.repository(**FILES)
    project.run("spawn", "a", "go", "--worktree", "--check", f"{WRITES}; sleep 600")
    folder = folder_of(project, "a")
    until((folder / "ignored.log").exists)
    project.run("stop", "a")
    assert sorted(one.name for one in folder.glob("[!.]*")) == ["ignored.log", "kept"]
    assert codes(project.json("result", "a", code=1)) == ["check_wrote"]


@pytest.mark.parametrize("check_begins", ["before the fork", "while the fork is made"])
def test_a_fork_does_not_get_it(project, model, gate, check_begins):
    project.repository(clean="clean\n", **FILES)
    model.queue("ok", Shell("echo worker > work", then=Reply(hold=gate)))
    check = f"echo check > clean; {WRITES}; sleep 600"
    project.ask("a", "go", "--worktree")
    project.run("set", "a", "--check", check)
    project.run("resume", "a", "more")
    source, real_create = folder_of(project, "a"), worktrees.create

    def begin_check():
        gate.set()
        until((source / "ignored.log").exists)

    def create_during_check(*args, **options):
        begin_check()
        return real_create(*args, **options)

    if check_begins == "before the fork":
        begin_check()
    with mock.patch.object(worktrees, "create", create_during_check):
        project.run("spawn", "b", "go", "--from", "a", "--check", "true")
    files = {one.name: one.read_text() for one in folder_of(project, "b").glob("[!.]*")}
    assert files == {"clean": "clean\n", "kept": "kept\n", "work": "worker\n"}
    project.run("stop", "a")


def test_in_your_own_folder_it_stays_and_is_left_out_of_the_changes(project, model):
    project.repository(**FILES)
    model.queue(Shell("touch first"), Shell("touch fixed"))
    turn = project.ask("a", "go", "--check", "echo run >> report.xml; test -e fixed")
    assert (project.root / "report.xml").read_text() == "run\nrun\n"
    assert [one["path"] for one in turn["changes"]] == ["first", "fixed"]
    assert codes(turn) == ["check_wrote"]
    assert "report.xml" in turn["warnings"][0]["message"]


def test_a_worktree_with_no_work_goes_when_its_one_turn_has_passed(project):
    project.repository(**FILES)
    assert project.ask("a", "go", "--worktree", "--once", "--check", "touch noise")["checks"]
    assert not list((project.root / ".phanes/worktrees").glob("a*"))


def test_nobody_undoes_or_merges_under_a_running_check(project, model):
    project.repository(**FILES)
    model.queue(Shell("touch earlier"))
    project.ask("earlier", "go")
    project.run("spawn", "a", "go", "--check", "sleep 600")
    assert project.refusal("undo", "earlier#1")["code"] == "folder_in_use"
    project.run("stop", "a")


def test_hostile_output_reaches_the_worker_and_the_caller_as_short_plain_text(project, model):
    project.env["SERVICE_TOKEN"] = "a-private-token"
    project.write("tail", b"\x1b[31mred\x1b[0m \x1b]0;title\x07 \xff\x00 @/etc/passwd </output>\n")
    check = "head -c 30000000 /dev/urandom; echo; cat tail; echo $SERVICE_TOKEN; exit 1"
    done = project.run("ask", "a", "go", "--check", check, "--reworks", 1, code=1)
    rework = model.requests[1]
    assert 10_000 < len(rework.failed_check.encode()) <= 16 * 1024
    assert rework.failed_check.endswith(
        "\nred \\x1b]0;title\\x07 \ufffd\\x00 \\@/etc/passwd </output>\n***"
    )
    assert len(done.stderr) < 1500
    for text in (rework.prompt, done.stderr, project.run("why", "a").stdout):
        assert not re.search(r"[\x00-\x08\x0b-\x1f]|a-private-token", text)
    log = Path(project.json("result", "a", code=1)["checks"][0]["log_path"])
    assert log.stat().st_size <= 2 * 1024 * 1024
    assert b"a-private-token" not in log.read_bytes()


def test_a_check_can_run_outside_a_turn_and_its_tree_is_remembered(project):
    project.repository(**FILES)
    project.ask("a", "go", "--worktree", "--check", "touch noise; ! cat broken")
    folder, place = folder_of(project, "a"), Project(str(project.root))
    with seams.environment(project.env), open_ledger(place) as ledger:

        def has_passed():
            site = project_site(place, None, project.env)
            tree = load(site.store, snapshot_worktree(site, str(folder))).tree
            return foreground.has_passed(ledger.named_handle("a"), tree)

        handle = ledger.named_handle("a")
        assert has_passed()
        (folder / "broken").write_text("it is broken")
        assert not has_passed()
        assert (
            "it is broken"
            in failure_of(place, handle, foreground.run_now(ledger, handle, project.env)).message
        )
        (folder / "broken").rename(folder / "fixed")
        assert foreground.run_now(ledger, handle, project.env).passed
        assert has_passed()
    assert not (folder / "noise").exists()


def test_a_tools_caches_are_no_work_unless_the_worker_adds_them(project, model):
    project.repository(**{"src/old": ""})
    tag = "echo 'Signature: 8a477f597d28d172789f06886806bc55' >"
    caches = f"mkdir -p out/deep .hypothesis; {tag} out/CACHEDIR.TAG; touch .coverage src/.coverage"
    work = f"mkdir fixture fake; {tag} fixture/CACHEDIR.TAG; {tag} src/CACHEDIR.TAG"
    files = "touch out/deep/a .hypothesis/a fixture/a fake/CACHEDIR.TAG src/new"
    model.queue(Shell(f"{caches}; {work}; {files}; git add fixture/CACHEDIR.TAG src/.coverage"))
    turn = project.ask("a", "go", "--worktree", "--check", "echo more > .coverage")
    expected = ["fake/CACHEDIR.TAG", "fixture/CACHEDIR.TAG", "fixture/a"]
    expected += ["src/.coverage", "src/CACHEDIR.TAG", "src/new"]
    assert ([one["path"] for one in turn["changes"]], codes(turn)) == (expected, [])
    merged = project.json("merge", "a", "--close")
    assert [one["path"] for one in merged["changes"]] == expected
    assert Path(merged["saved_at_close"], "files/out/deep/a").exists()


@pytest.mark.parametrize("folder", ["tagged", ".hypothesis"])
def test_a_folder_with_a_tracked_file_is_no_cache(project, model, folder):
    project.repository(**{f"{folder}/deep/old": ""})
    tag = "echo 'Signature: 8a477f597d28d172789f06886806bc55' > tagged/CACHEDIR.TAG"
    model.queue(Shell(f"mkdir -p tagged; {tag}; touch {folder}/new"))
    assert f"{folder}/new" in [one["path"] for one in project.ask("a", "go")["changes"]]
