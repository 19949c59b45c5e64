import os
import subprocess

import pytest
from click.testing import CliRunner

from bridge.cli.command_group import cli
from bridge.cli.context import CommandContext
from bridge.store.project import find_project
from bridge.testing import Reply
from tests.support.workspace import until


def test_a_large_prompt_arrives_whole(bridge, api):
    prompt = "".join(f"line {n} é\n" for n in range(25_000))
    assert len(prompt) > 300_000
    bridge.ask("critic", input=prompt)
    assert prompt.strip() in api.requests[0].prompt


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-8-sig"])
def test_a_file_as_windows_saves_it_arrives_as_text(project, model, encoding):
    project.write("brief.txt", "Prüfe\r\n日本語 🙂".encode(encoding))
    project.ask("critic", "-f", "brief.txt")
    assert "Prüfe\n日本語 🙂" in model.requests[0].prompt
    assert "\ufeff" not in model.requests[0].prompt


@pytest.mark.parametrize("prompt", ["/clear", "'; DROP TABLE turns; -- $(touch x) {{digest}}"])
@pytest.mark.commands_in_process
def test_a_prompt_is_never_a_command(bridge, api, prompt):
    turns = [bridge.ask("critic", prompt) for _ in range(2)]
    assert [prompt in request.prompt for request in api.requests] == [True, True]
    assert turns[0]["session_id"] == turns[1]["session_id"]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["spawn", "../up", "p"], "no handle name"),
        (["spawn", "x" * 65, "p"], "no handle name"),
        (["spawn", "a", "p", "--effort", "extreme"], "--effort is 'extreme'"),
        (["spawn", "a", "p", "--timeout", "soon"], "--timeout is 'soon'"),
        (["spawn", "a", "p", "--max-cost", "nan"], "--max-cost"),
        (["spawn", "a", "p", "--max-tokens", "0"], "--max-tokens"),
        (["spawn", "a", "p", "--permission-mode", "yolo"], "--permission-mode"),
        (["spawn", "a", "p", "--cwd", "nowhere"], "is not a folder"),
        (["spawn", "a", "p", "--project", "nowhere"], "is not a folder"),
        (["spawn", "a", "p", "--wait-for", "-1"], "--wait-for"),
        (["spawn", "a", "p", "--efort", "high"], "--effort"),
        (["spawn", "a", "p", "--", "--resume=x"], "chooses the session"),
        (["spawn", "a", "p", "--", "-c"], "chooses the session"),
        (["spawn", "a", "p", "--", "--no-session-persistence"], "can't be resumed"),
        (["spawn", "a", "p", "--", "stray"], "is no flag"),
        (["spawn", "a", "p", "--", "--settings", "{broken"], "--settings is not valid"),
        (["spawn", "a", "p", "--", "--settings", "none.json"], "none.json"),
        (["spawn", "a", " \n"], "is empty"),
        (["spawn", "a"], "is empty"),
        (["spawn", "a", "caf\udce9"], "not valid UTF-8"),
        (["spawn", "a", "p", "--", "--max-turns", "3", "stray"], "'stray' is no flag"),
        (["spawn", "a", "p", "--", "--bare", "stray"], "'stray' is no flag"),
        (["spawn", "a", "p", "--", "--tools=Read", "Edit"], "'Edit' is no flag"),
        (["spawn", "a", "p", "--", "--system-prompt", "a", "--system-prompt", "b"], "twice"),
        (["spawn", "a", "-f", "none.txt"], "No such file"),
        (["spawn", "a", "-f", "latin1.txt"], "not valid UTF-8 (byte 3)"),
        (["spawn", "a", "-f", "binary.txt"], "holds NUL bytes"),
        (["spawn", "a", "-f", "/dev/zero"], "over 8 MiB"),
        (["resume", "a", "p"], "unknown handle a in the project"),
        (["wait", "a#1"], "unknown handle"),
        (["stop"], "--all"),
        (["stauts"], "Did you mean 'status'?"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_changes_nothing(project, args, cause):
    project.write("latin1.txt", "café".encode("latin-1"))
    project.write("binary.txt", b"text\0")
    before = sorted(project.root.rglob("*"))

    refused = project.run(*args, code=2)
    error, hint = refused.stderr.splitlines()
    assert (cause in error, hint[:6], refused.stdout) == (True, "next: ", "")
    assert cause in project.refusal(*args, code=2)["message"]
    assert sorted(project.root.rglob("*")) == before


@pytest.mark.parametrize(
    ("toml", "env", "cause"),
    [
        ("max_token = 5", {}, "'max_token'; did you mean max_tokens?"),
        ("max_in_flight = 0", {}, "max_in_flight in .phanes/bridge.toml is 0"),
        ("retries = true", {}, "retries"),
        ("retries =", {}, "not valid TOML"),
        ("", {"PHANES_BRIDGE_ON_LIMIT": "retry"}, "PHANES_BRIDGE_ON_LIMIT is 'retry'"),
        ("", {"PHANES_BRIDGE_MAX_TOKEN": "5"}, "did you mean max_tokens?"),
        ("", {"PHANES_BRIDGE_MODEL": "opus"}, "PHANES_BRIDGE_MODEL is no setting"),
        ("", {"PHANES_BRIDGE_CLAUDE": "no-such-claude"}, "not on PATH"),
    ],
)
def test_a_bad_setting_is_refused_by_name(project, toml, env, cause):
    project.write(".phanes/bridge.toml", toml)
    assert cause in project.refusal("spawn", "a", "p", env=env, code=2)["message"]
    assert not project.state.exists()


def test_a_flag_beats_a_variable_which_beats_the_file(project):
    toml = 'Max_Tokens = 1000\r\nmax-resumes = 1\r\nreports_dir = "out"\r\n'
    project.write(".phanes/bridge.toml", toml.encode("utf-16"))
    env = {"PHANES_BRIDGE_MAX_TOKENS": "2000", "PHANES_BRIDGE_MAX_RESUMES": "2"}
    turn = project.ask("critic", "review", "--max-resumes", "3", env=env)
    assert (turn["max_tokens"], turn["max_resumes"]) == (2000, 3)
    assert turn["report_path"] == str(project.root / "out/critic-1.json")


def test_clicks_runner_can_call_it_with_a_folder_and_an_environment(project, model):
    def invoke(*args, **options):
        context = CommandContext(cwd=str(project.root), env=project.env)
        return CliRunner().invoke(cli, args, obj=context, **options)

    project.write("brief.md", "<from a file>")
    model.queue("first", "second")
    assert invoke("ask", "critic", "-f", "brief.md", "--max-bytes", "2").stdout == "fi\n"
    assert invoke("ask", "critic", input="<piped>").stdout == "second\n"
    assert ["<from a file>" in one.prompt for one in model.requests] == [True, False]
    assert invoke("status", "nobody").exit_code == 2


def test_a_silent_standard_input_is_refused(bridge):
    with bridge.start("spawn", "critic", stdin=subprocess.PIPE) as caller:
        assert caller.wait() == 2
        assert "silent for 3s" in caller.stderr.read()


def test_a_near_miss_of_a_handle_gets_a_suggestion(project):
    project.ask("critic", "review")
    assert "did you mean critic?" in project.run("status", "crtic", code=2).stderr


@pytest.mark.parametrize(
    ("marks", "cwd", "root"),
    [
        (["home/a/.phanes", "home/a/b/.git"], "home/a/b/c", "home/a"),
        (["home/a/.git"], "home/a/b/c", "home/a"),
        (["home/.phanes", "home/.git"], "home/a/b", "home/a/b"),
        (["home/.git"], "home", "home"),
    ],
)
def test_the_project_root(tmp_path, marks, cwd, root):
    for folder in [*marks, cwd]:
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    found = find_project(None, str(tmp_path / cwd), {"HOME": str(tmp_path / "home")})
    assert found.root == str((tmp_path / root).resolve())


def test_a_prompt_may_open_with_a_dash(project, model):
    project.ask("critic", "- fix a\n- fix b", "--effort", "high", "--", "--disallowedTools", "Edit")
    project.json("resume", "critic", "---\ntitle: x=1", "--wait")
    assert "- fix a\n- fix b" in model.requests[0].prompt
    assert "---\ntitle: x=1" in model.requests[1].prompt


@pytest.mark.commands_in_process
def test_a_flag_that_claude_does_not_know_says_how_to_start_again(bridge):
    error = bridge.ask("critic", "p", "--", "--disalowedTools", "Edit", code=1)["error"]
    assert (error["code"], "--disalowedTools" in error["message"]) == ("launch_failed", True)
    assert "`phanes-bridge close critic`" in error["hint"]


def test_the_argument_the_files_and_the_pipe_are_joined_in_order(project, model):
    project.write("a.md", "<a>")
    project.write("b.md", "<b>")
    turn = project.ask("critic", "<first>", "-f", "a.md", "-f", "-", "-f", "b.md", input="<pipe>")
    assert "<first>\n\n<a>\n\n<pipe>\n\n<b>" in model.requests[0].prompt
    assert turn["warnings"] == []


@pytest.mark.parametrize("command", ["ask", "spawn", "resume", "tell"])
def test_input_beside_a_prompt_is_refused(project, command):
    hint = project.refusal(command, "critic", "Fix these", input="FINDINGS", code=2)["hint"]
    assert ("`-f -`" in hint, "`</dev/null`" in hint, project.state.exists()) == (True, True, False)


@pytest.mark.commands_in_process
def test_a_pipe_with_data_is_refused_unread_and_a_silent_one_is_not_waited_for(bridge):
    bridge.fake("result()")
    reader, writer = os.pipe()
    os.write(writer, b"FINDINGS\n")
    bridge.run("ask", "critic", "Fix these", stdin=reader, code=2)
    assert os.read(reader, 100) == b"FINDINGS\n"
    assert "warning" not in bridge.run("ask", "other", "Fix these", stdin=reader).stderr
    os.write(writer, b"{}")
    os.close(writer)
    bridge.run("spawn", "third", "Fix these", "--schema", "/dev/stdin", stdin=reader)
    os.close(reader)


def test_input_that_comes_too_late_gives_exit_1(bridge, api, gate):
    api.queue(Reply(hold=gate))
    with bridge.start("ask", "critic", "Review this patch", stdin=subprocess.PIPE) as caller:
        until(lambda: api.requests)
        print("PATCH", file=caller.stdin, flush=True)
        gate.set()
        assert (caller.wait(), "stdin_ignored" in caller.stderr.read()) == (1, True)


@pytest.mark.parametrize("call", [["spawn"], ["ask"], ["ask", "--wait-for", "0"]])
def test_late_input_is_an_error_of_any_call(project, model, gate, monkeypatch, call):
    monkeypatch.setattr("bridge.cli.prompt_input._has_unread_input", iter([False, True]).__next__)
    model.queue(Reply(hold=gate if call[1:] else None))
    assert project.json(*call, "a", "Review", code=1)["error"]["code"] == "stdin_ignored"


def test_the_budget_can_come_from_a_variable(project):
    project.ask("critic", "one", env={"PHANES_BRIDGE_MAX_COST": "0.01"})
    assert project.refusal("resume", "critic", "two")["code"] == "budget"


def test_why_and_logs_honour_a_turns_number(project, model):
    model.queue(Reply("no such key", status=401))
    project.ask("critic", "<one>", code=1)
    project.ask("critic", "<two>")
    assert "critic#1 failed (auth)" in project.json("why", "critic#1")["summary"]
    shown = project.run("logs", "critic#2").stdout
    assert ("<two>" in shown, "<one>" in shown, "critic#1" in shown) == (True, False, False)
    for command in ("why", "logs"):
        assert project.refusal(command, "critic#99", code=2)["code"] == "unknown_turn"


@pytest.mark.parametrize("file", ["-", "blank.md"])
def test_a_part_of_the_prompt_that_is_empty_is_refused(project, file):
    project.write("blank.md", "\n")
    refusal = project.refusal("ask", "critic", "Review this patch", "-f", file, code=2)
    assert "is empty" in refusal["message"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("batch record critic -f bad.md -f ok.md", "--file is given twice"),
        ("batch self-fix critic --step a --diff d --check false --check true", "--check is given"),
        ("spawn critic go --disallow bash", "its capital"),
        ('spawn critic go -- --settings {"env":{"A":"1"},"env":{}}', "'env' twice"),
    ],
)
def test_what_would_be_dropped_in_silence_is_refused(project, call, cause):
    assert cause in project.refusal(*call.split(), code=2)["message"]


def test_a_report_that_is_piped_to_record_is_refused(project):
    project.write("plan.json", {"steps": [{"id": "a", "phase": "1", "tier": "T2"}]})
    project.run("batch", "open", "-f", "plan.json")
    refusal = project.refusal("batch", "record", "producer", input="A patch", code=2)
    assert "`-f /dev/stdin`" in refusal["hint"]
