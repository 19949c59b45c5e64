"""`merge` delivers checked work only if the merged result passes."""

import pytest

from bridge import AsyncBridge, Bridge, Refused
from bridge.testing import Reply
from tests.git.repos import lines
from tests.support.scripted_model import Shell

pytestmark = pytest.mark.long

# Each file passes alone, and the two fail together.
CHECK = 'echo ran >> "$HOME/runs"; ! { test -e one && test -e two; }'


def runs(project):
    return len((project.home / "runs").read_text().split())


def build(project, model, command, *flags, code=0):
    project.repository(**{"tests/test_a.py": "strict\n"})
    model.queue(Shell(command, then="built"))
    project.ask("a", "go", "--worktree", "--reworks", "0", *flags, code=code)


def test_a_result_that_has_passed_is_not_checked_again(project, model):
    build(project, model, "touch one", "--check", CHECK)
    assert project.json("merge", "a", "--close")["closed"]
    assert runs(project) == 1


def test_your_own_new_tests_are_checked_with_the_work_and_are_no_violation(project, model):
    build(project, model, "touch one", "--check", CHECK, "--protect", "tests/**")
    project.write("tests/test_a.py", "stricter\n")
    project.write("tests/test_b.py", "new\n")
    assert [one["path"] for one in project.json("merge", "a")["changes"]] == ["one"]
    assert runs(project) == 2
    project.ask("a", "go on")


def test_a_fork_that_is_tested_after_its_source_has_merged_keeps_its_work(project, model):
    project.repository(a=lines())
    model.queue(Shell("sed -i 1s/1/source/ a"), Shell("sed -i 20s/20/fork/ a"))
    project.ask("w", "go", "--worktree")
    project.ask("f", "go", "--from", "w", "--worktree", "--check", "grep -q fork a")
    project.run("merge", "w")
    merged = project.json("merge", "f", "--close")
    assert (project.root / "a").read_text() == lines(l1="source", l20="fork")
    assert (merged["kept"], merged["saved"]) == ([], None)


def test_the_work_merges_once_you_take_back_the_edit_that_failed_its_check(project, model):
    project.repository(a=lines())
    model.queue(Shell("sed -i 1s/1/work/ a"))
    project.ask("w", "go", "--worktree", "--check", "! grep -q broken a")
    project.write("a", lines(l20="broken"))
    assert project.refusal("merge", "w")["code"] == "check_failed"
    project.git("checkout", "a")
    assert project.json("merge", "w", "--close")["kept"] == []
    assert (project.root / "a").read_text() == lines(l1="work")


def test_a_refusal_that_names_saved_files_is_not_later_called_an_interruption(project, model):
    build(project, model, "echo more >> tests/test_a.py", "--check", "test ! -e moved")
    project.git("mv", "tests/test_a.py", "moved")
    assert "saved in" in project.refusal("merge", "a")["message"]
    assert "interrupted" not in project.run("status").stderr


def test_force_skips_no_test_and_no_check_skips_both(project, model):
    flags = ("--check", "false", "--protect", "tests/**")
    build(project, model, "touch one; rm tests/test_a.py", *flags, code=1)
    assert project.refusal("merge", "a", "--force")["code"] == "protected_changed"
    project.run("set", "a", "--unprotect", "tests/**")
    assert project.refusal("merge", "a", "--force")["code"] == "check_failed"
    assert not (project.root / "one").exists()
    project.run("merge", "a", "--no-check")
    assert (project.root / "one").exists()


def test_nothing_is_written_if_the_project_changes_during_the_check(project, model):
    build(project, model, "touch one")
    project.run("set", "a", "--check", f"{CHECK} && touch {project.root}/two")
    assert project.refusal("merge", "a")["code"] == "in_the_way"
    assert project.refusal("merge", "a")["code"] == "check_failed"
    assert not (project.root / "one").exists()


def test_resolve_merges_only_with_close_and_only_after_a_pass(project, model):
    build(project, model, "touch one", "--check", CHECK)
    project.write("two", "")
    client = Bridge(project.root, env=project.env)
    with pytest.raises(Refused, match="on the merged result"):
        client.merge("a")
    turn = client.resolve("a", wait=True, close=True)
    assert (turn.error.code, turn.merge) == ("check_failed", None)
    model.queue(Shell("mv one three", then="fixed"))
    assert project.json("merge", "a", "--resolve", "--wait")["merge"] is None
    assert not (project.root / "three").exists()
    assert client.resolve("a", wait=True, close=True).merge["closed"]
    assert (project.root / "three").exists()
    assert project.json("merge", "a", "--resolve", "--wait", "--close")["merge"]["already_merged"]


@pytest.mark.commands_in_process
def test_two_builders_that_fail_together_deliver_a_tree_that_passes(bridge, api):
    bridge.repository(readme="")
    builder = ("--worktree", "--allow", "Bash", "--check", CHECK)
    for name in ("one", "two"):
        api.queue(Reply.bash(f"touch {name}"), "built")
        bridge.ask(name, "build", *builder)
    bridge.run("merge", "one", "--close")
    error = bridge.refusal("merge", "two", "--close")
    assert error["code"] == "check_failed"
    assert "merge two --resolve --wait --close" in error["hint"]
    assert not (bridge.root / "two").exists()
    api.queue(Reply.bash("mv two three"), "fixed")
    turn = bridge.json("merge", "two", "--resolve", "--wait", "--close")
    assert "exited 1" in api.requests[-2].prompt
    assert (turn["checks"][-1]["passed"], turn["merge"]["closed"]) == (True, True)
    assert [(bridge.root / name).exists() for name in ("one", "two", "three")] == [
        True,
        False,
        True,
    ]


def test_one_call_resolves_a_conflict_and_merges(project, model):
    build(project, model, "echo theirs > notes", "--protect", "tests/**")
    project.write("notes", "mine\n")
    project.write("tests/test_b.py", "new\n")
    model.queue(Shell("echo both > notes", then="resolved"))
    done = project.run("merge", "a", "--resolve", "--wait", "--close")
    assert (done.stdout, "merged 1 file of a, and closed it" in done.stderr) == ("resolved\n", True)
    assert (project.root / "notes").read_text() == "both\n"


def test_a_large_file_that_changed_since_the_pass_is_tested(project, model):
    build(project, model, "touch one", "--check", "! test -e data")
    model.queue(Shell("dd if=/dev/zero of=data bs=1 count=1 seek=11000000"))
    project.ask("a", "more", "--no-check")
    assert project.refusal("merge", "a")["code"] == "check_failed"


def test_force_delivers_no_part_of_work_that_passed_only_as_a_whole(project, model):
    build(project, model, "git init -q lib; touch one lib/needed", "--check", "test -e lib/needed")
    assert project.refusal("merge", "a", "--force")["code"] == "incomplete"
    assert project.json("merge", "a", "--force", "--no-check")["skipped"] == ["lib"]


async def test_an_async_resolve_with_nothing_to_fix_merges_and_names_what_it_kept(project, model):
    project.repository(readme="")
    project.write("draft", "mine\n")
    model.queue(Shell("git clean -fd; touch one"))
    project.ask("a", "go", "--worktree", "--check", CHECK)
    assert project.refusal("merge", "a", "--resolve")["code"] == "no_conflict"
    turn = await AsyncBridge(project.root, env=project.env).resolve("a", wait=True, close=True)
    assert (turn.merge["closed"], turn.merge["kept"], runs(project)) == (True, ["draft"], 2)


def test_the_check_sees_your_submodules_as_they_are_now(project, model):
    origin = project.at(project.home / "origin")
    origin.root.mkdir()
    origin.repository(**{"tests/t": "1", ".gitignore": "*.o"})
    add = ("-c", "protocol.file.allow=always", "submodule", "add", "-q", origin.root)
    project.repository()
    project.git(*add, "lib")
    project.git(*add, "old")
    project.git("commit", "-qm", "Add them")
    model.queue(Shell("touch work lib/built.o"))
    check = 'echo $(cat */tests/t) $(ls */*.o) >> "$HOME/seen"; sh "$HOME/then"'
    (then := project.home / "then").write_text("")
    project.ask("a", "go", "--worktree", "--check", check, "--protect", "tests")

    project.write("lib/tests/t", "2")
    then.write_text(f"printf 3 > {project.root}/lib/tests/t")
    assert project.refusal("merge", "a")["code"] == "in_the_way"
    then.write_text("")
    project.git("commit", "-qam", "Newer", cwd=project.root / "lib")
    project.git("rm", "-q", "old")
    project.git(*add, "new")
    project.write("new/tests/t", "4")
    project.git("commit", "-qam", "Change them")
    merged = project.json("merge", "a", "--close")
    assert ([one["path"] for one in merged["changes"]], merged["closed"]) == (["work"], True)
    seen = (project.home / "seen").read_text().splitlines()
    assert seen == ["11 lib/built.o", "21 lib/built.o", "34 lib/built.o"]


def test_a_newer_submodule_that_is_not_checked_out_is_refused_until_it_is(project, model):
    origin = project.at(project.home / "origin")
    origin.root.mkdir()
    origin.repository(version="1")
    submodule = ("-c", "protocol.file.allow=always", "submodule", "-q")
    project.repository()
    project.git(*submodule, "add", origin.root, "lib")
    project.git("commit", "-qm", "Add it")
    model.queue(Shell("touch work"))
    project.ask("a", "go", "--worktree", "--check", 'cat lib/version >> "$HOME/seen"')
    project.write("lib/version", "2")
    project.git("commit", "-qam", "Newer", cwd=project.root / "lib")
    project.git("commit", "-qam", "Use the newer")
    project.git(*submodule, "deinit", "lib")

    refused = project.refusal("merge", "a", "--force")
    assert (refused["code"], refused["message"][-5:]) == ("incomplete", ": lib")
    assert "git submodule update --init" in refused["hint"]
    assert not (project.root / "work").exists()
    project.git(*submodule, "update", "--init")
    assert project.json("merge", "a", "--close")["closed"]
    assert (project.home / "seen").read_text() == "12"
