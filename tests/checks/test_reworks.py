"""A turn with a check is done only when the check passes, and a failure goes back to its worker."""

from pathlib import Path

import pytest

from bridge import Bridge
from bridge.testing import Reply
from tests.support.scripted_model import HANG, Printed, Shell
from tests.support.workspace import codes, until

FIXED = "test -e fixed || { echo the parser is broken; exit 3; }"
FIX = Shell("touch fixed", then="now it is fixed")


def outcomes(turn):
    return [run["exit_code"] for run in turn["checks"]]


def test_a_false_claim_is_reworked_in_the_same_turn_and_session(project, model):
    model.queue("all tests pass", FIX)
    done = project.run("ask", "a", "fix the parser", "--check", FIXED)
    assert done.stdout == "all tests pass\n\nnow it is fixed\n"
    assert done.stderr.endswith(", check passed after 1 rework\n")
    assert len(done.stderr) <= 160
    first, rework = model.requests
    assert FIXED in first.prompt
    assert all(part in rework.prompt for part in (FIXED, "exited 3", "the parser is broken\n"))
    assert rework.session_id == first.session_id
    turn = project.json("result", "a")
    assert (outcomes(turn), turn["reworks"], turn["resumes"]) == ([3, 0], 1, 0)
    assert turn["cost_usd"] == 0.02
    assert Path(turn["checks"][0]["log_path"]).read_text() == "the parser is broken\n"
    assert project.json("history", "a")
    log = project.run("logs", "a").stdout
    assert all(part in log for part in ("a#1 exited 3", "rework 1", "a#1 passed"))


@pytest.mark.parametrize(
    ("flags", "bound"), [([], 2), (["--reworks", 0], 0), (["--reworks", 3], 3)]
)
@pytest.mark.long
def test_a_worker_that_never_fixes_it_fails_after_exactly_its_bound(project, model, flags, bound):
    project.repository()
    model.script = lambda request: Shell("echo again >> tries", then="it passes")
    turn = project.ask("a", "go", "--check", FIXED, *flags, code=1)
    assert (turn["state"], turn["error"]["code"]) == ("failed", "check_failed")
    assert outcomes(turn) == [3] * (bound + 1)
    assert turn["result"].count("it passes") == len(model.requests) == bound + 1
    assert "the parser is broken" in turn["error"]["message"]
    assert turn["checks"][-1]["log_path"] in turn["error"]["message"]
    assert [change["path"] for change in turn["changes"]] == ["tries"]


def test_the_message_has_the_words_of_the_output_without_its_rulers(project):
    project.write("output", f"{'_ ' * 40}\nE  a == __b__\n{'=' * 30} 1 failed {'=' * 30}\n")
    turn = project.ask("a", "go", "--check", "cat output; false", "--reworks", 0, code=1)
    assert "exited 1: E a == __b__ 1 failed;" in turn["error"]["message"]


@pytest.mark.parametrize("where", [[], ["--worktree"]])
def test_it_gives_up_early_when_a_rework_changed_no_file(project, model, where):
    project.repository()
    turn = project.ask(
        "a", "go", "--check", "echo $$ > noise; false", "--reworks", 9, *where, code=1
    )
    assert len(model.requests) == 2
    assert "changed no file" in turn["error"]["message"]


@pytest.mark.parametrize(("command", "code"), [("no-such-program", 127), ("/dev/null", 126)])
def test_a_command_that_cannot_run_gives_up_at_once(project, model, command, code):
    turn = project.ask("a", "go", "--check", command, code=1)
    assert (outcomes(turn), len(model.requests)) == ([code], 1)
    project.run("set", "a", "--check", "true")
    project.run("retry", "a", "--wait")
    assert len(model.requests) == 1


def test_a_check_that_is_killed_has_not_passed(project):
    turn = project.ask("a", "go", "--check", "kill -KILL $$", "--reworks", 0, code=1)
    assert outcomes(turn) == [None]
    assert "killed by signal 9" in turn["error"]["message"]


def test_a_check_that_times_out_has_not_passed_even_if_it_then_exits_0(project):
    command = "trap 'exit 0' INT TERM; touch started; sleep 600 & wait"
    project.run("spawn", "a", "go", "--check", command, "--reworks", 0)
    until((project.root / "started").exists)
    project.sql("UPDATE processes SET clock_at = clock_at - 1800")
    (turn,) = project.wait(code=1)
    assert outcomes(turn) == [None]
    assert "did not end within 30m" in turn["error"]["message"]


def test_a_check_whose_folder_is_gone_has_not_passed(project, model):
    project.write("sub/file", "")
    model.queue(Shell("rm -r $PWD"))
    turn = project.ask("a", "go", "--cwd", "sub", "--check", "true", code=1)
    assert "can't start" in turn["error"]["message"]


def test_retry_checks_first_and_asks_the_worker_only_if_it_still_fails(project, model):
    model.queue("first")
    project.ask("a", "go", "--check", FIXED, "--reworks", 0, code=1)
    model.queue("second")
    project.run("retry", "a", "--wait", code=1)
    assert "the parser is broken\n" in model.requests[1].prompt
    project.write("fixed", "")
    assert project.run("retry", "a", "--wait").stdout == "first\n\nsecond\n"
    assert (outcomes(project.json("result", "a")), len(model.requests)) == ([3, 3, 3, 0], 2)


def test_a_session_retires_only_at_the_end_and_its_successor_can_do_the_rework(project, model):
    project.ask("a", "fix the parser", "--check", FIXED, "--max-tokens", 1, code=1)
    project.rest()
    assert len({request.session_id for request in model.requests[:3]}) == 1
    model.queue(FIX)
    project.run("retry", "a", "--wait")
    rework = model.requests[4]
    assert rework.session_id != model.requests[0].session_id
    assert all(part in rework.prompt for part in ("fix the parser", "the parser is broken\n"))


def test_a_rework_counts_toward_the_budget_and_goes_on_when_that_is_raised(project, model):
    model.queue("claimed", FIX)
    turn = project.ask("a", "go", "--check", FIXED, "--max-cost", 0.01, code=1)
    assert (turn["error"]["code"], turn["result"], outcomes(turn)) == ("budget", "claimed", [3])
    project.run("set", "a", "--max-cost", 1)
    project.run("retry", "a", "--wait")
    assert project.json("result", "a")["reworks"] == 1


def test_a_rework_that_meets_a_passing_fault_is_not_counted_again(project, model):
    project.env["PHANES_BRIDGE_RETRY_DELAY"] = "0"
    model.queue("claimed", Reply(status=529), FIX)
    turn = project.ask("a", "go", "--check", FIXED, "--reworks", 1)
    assert (turn["result"], turn["reworks"]) == ("claimed\n\nnow it is fixed", 1)


def test_data_is_the_last_object(project, model):
    project.write("schema.json", {"type": "object"})
    fix = Shell("touch fixed", then=Printed(structured_output={"n": 2}))
    model.queue(Printed(structured_output={"n": 1}), fix)
    assert project.ask("a", "go", "--check", FIXED, "--schema", "schema.json")["data"] == {"n": 2}


def test_a_turn_that_fails_by_itself_is_not_checked(project, model):
    model.queue(Reply(status=401))
    assert project.ask("a", "go", "--check", "true", code=1)["checks"] == []


def test_no_check_skips_one_turn_and_set_takes_the_check_away(project, model):
    assert project.ask("a", "a question", "--check", "exit 127", "--no-check")["checks"] == []
    assert "exit 127" not in model.requests[0].prompt
    assert outcomes(project.ask("a", "work", code=1)) == [127]
    assert outcomes(project.ask("fork", "work", "--from", "a", code=1)) == [127]
    project.run("set", "fork", "--no-check")
    Bridge(project.root, env=project.env).set("a", no_check=True)
    assert project.ask("a", "more")["checks"] == project.ask("fork", "more")["checks"] == []


def test_an_ask_does_not_join_a_turn_that_skips_the_check(project):
    project.run("spawn", "a", "go", "--check", "true", "--no-check")
    assert outcomes(project.ask("a", "go")) == [0]


@pytest.mark.parametrize(
    "args",
    [
        ["ask", "a", "go", "--check", ""],
        ["ask", "a", "go", "--check", " \n"],
        ["ask", "a", "go", "--check", "true", "--reworks", "-1"],
        ["ask", "a", "go", "--check", "true", "--reworks", "many"],
        ["set", "a", "--check", "true", "--no-check"],
    ],
)
def test_bad_input_starts_nothing(project, model, args):
    assert project.refusal(*args, code=2)["code"] == "bad_option"
    assert not model.requests
    assert not project.state.exists()


def test_a_checking_turn_stays_running_keeps_its_slot_and_hears_messages(project, model):
    project.env["PHANES_BRIDGE_MAX_IN_FLIGHT"] = "1"
    model.queue("claimed", FIX, "b's answer")
    project.run("spawn", "a", "go", "--check", f"until test -e go; do sleep 0.02; done; {FIXED}")
    project.run("spawn", "b", "other work")
    status = project.status("a")
    assert (status["state"], status["activity"]) == ("running", "checking")
    assert project.status("b")["state"] == "queued"
    project.run("tell", "a", "leave the lexer alone")
    project.write("go", "")
    a, b = project.wait("a", "b")
    assert (a["result"], codes(a), b["result"]) == ("claimed\n\nnow it is fixed", [], "b's answer")
    assert ["the lexer" in request.prompt for request in model.requests] == [False, True, False]


def test_a_stopped_check_is_run_again_by_retry_without_the_worker(project, model):
    project.run("spawn", "a", "go", "--check", "test -e go || { touch go; sleep 600; }")
    until((project.root / "go").exists)
    project.run("stop", "a")
    assert project.json("result", "a", code=1)["state"] == "stopped"
    project.run("retry", "a", "--wait")
    assert (outcomes(project.json("result", "a")), len(model.requests)) == ([None, 0], 1)


def test_an_interruption_ends_the_check_and_is_checked_itself(project):
    project.run("spawn", "a", "one", "--check", "test -e go || { touch go; sleep 600; }")
    until((project.root / "go").exists)
    assert outcomes(project.ask("a", "two", "--interrupt")) == [0]
    assert project.json("result", "a#1", code=1)["state"] == "stopped"


def test_a_turn_that_waits_for_a_checked_one_gets_only_an_answer_that_passed(project, model):
    model.queue("claimed", HANG)
    project.run("spawn", "a", "go", "--check", FIXED, "--once")
    project.run("spawn", "critic", "review", "--with", "a")
    until(lambda: len(model.requests) == 2)
    assert "in rework 1" in project.json("why", "a")["summary"]
    assert project.status("critic")["state"] == "queued"
