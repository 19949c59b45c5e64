"""What leaves the private folder is masked, and only its owner can read it."""

import json
import stat
from pathlib import Path

import pytest

from bridge.model.tool_calls import Call, outline
from bridge.rules.masking import mark_of, mask_answer
from bridge.testing import Reply
from tests.support.scripted_model import Printed

PASSWORD, KEY = "correct horse battery", "sk-ant-api03-0123456789abcdefghijklmnopqrstuvwxyz"


def published(project):
    files = [path for path in (project.root / "reports").rglob("*-*.*") if path.is_file()]
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}
    return "".join(path.read_text() for path in files)


def test_a_report_and_a_digest_are_masked_and_the_caller_gets_the_answer_whole(project, model):
    project.env["DB_PASSWORD"] = PASSWORD
    project.write(".claude/settings.json", {"env": {"GATEWAY_TOKEN": "from-the-settings"}})
    answer = f"Use {PASSWORD}, from-the-settings and {KEY}, as in token=read_token()"
    model.script = lambda request: answer
    turn = project.ask("a", "go")
    project.run("recycle", "a")
    digest = Path(project.json("digest", "a")["path"]).read_text()
    report = json.loads(Path(turn["report_path"]).read_text())
    masked = "Use ***, *** and sk-ant-***, as in token=read_token()"
    assert (turn["result"], report["result"], digest.strip()) == (answer, masked, masked)
    assert "horse" not in published(project)


def test_data_and_denied_calls_are_masked(project, model):
    calls = [
        {"tool_name": "Bash", "tool_input": {"command": "deploy --token=hunter2hunter2"}},
        {"tool_name": "mcp__db__login", "tool_input": {"as": [{"password": "hunter2"}]}},
    ]
    model.queue(Printed(permission_denials=calls, structured_output={"keys": [KEY]}))
    assert project.ask("a", "go")["data"] == {"keys": [KEY]}
    text = published(project)
    assert ("deploy" in text, "hunter2" in text, KEY in text) == (True, False, False)


def test_a_message_that_comes_too_late_is_masked(project, model, gate):
    project.env["DB_PASSWORD"] = PASSWORD
    model.queue(Reply(hold=gate))
    project.run("spawn", "a", "go")
    project.run("tell", "a", f"use {KEY}")
    project.run("tell", "a", f"and to log in to the database, {PASSWORD}")
    gate.set()
    shown = project.run("wait").stderr + published(project) + project.run("logs", "a").stdout
    assert ("message_queued" in shown, "api03" in shown, "correct" in shown) == (True, False, False)
    assert KEY in model.requests[-1].prompt


def test_another_process_masks_a_long_answer_by_the_secrets_mark():
    masked = mask_answer("word " * 20_000 + f"x='{PASSWORD}'", [mark_of(PASSWORD)])
    assert masked.endswith("word x='***'")


@pytest.mark.parametrize(
    ("tool", "given", "shown"),
    [
        ("Write", {"file_path": "/p/passwords", "content": "hunter2"}, "Write /p/passwords"),
        ("Edit", {"file_path": "/p/a\x1b", "new_string": "hunter2"}, r"Edit /p/a\x1b"),
        ("Bash", {"command": "mysql -phunter2"}, "Bash mysql"),
        ("Bash", {"command": "P=hunter2 ./deploy now"}, "Bash ./deploy"),
        ("Bash", {"command": "P='hunter2 hunter2 x' deploy"}, "Bash"),
        ("WebFetch", {"url": "https://me:hunter2@example.com/?q=hunter2"}, "WebFetch example.com"),
        ("mcp__db__login", {"as": "hunter2"}, "mcp__db__login"),
    ],
)
def test_notify_gets_only_the_outline_of_a_call(tool, given, shown):
    assert outline(Call(tool, given)) == shown


def test_the_copy_of_a_recorded_report_is_masked(project):
    project.write("plan.json", {"steps": [{"id": "a", "phase": "1", "tier": "T2"}]})
    project.write("patch.md", f"Set the key to {KEY}")
    project.run("batch", "open", "-f", "plan.json")
    project.run("batch", "record", "producer", "-f", "patch.md")
    assert published(project) == "Set the key to sk-ant-***"


def test_a_token_inside_an_inline_mcp_config_is_masked(project, model):
    one = {"command": "srv", "env": {"API_TOKEN": "first-plain-value", "MODE": "read-only"}}
    two = {"type": "http", "headers": {"Authorization": "Bearer second-plain-value"}}
    config = json.dumps({"mcpServers": {"one": one, "two": two}})
    model.queue("first-plain-value, second-plain-value, read-only")
    turn = project.ask("a", "go", "--", "--mcp-config", config)
    assert json.loads(Path(turn["report_path"]).read_text())["result"] == "***, ***, read-only"


def test_the_views_mask_a_secret_of_claude_codes_settings(project, model):
    project.write(".claude/settings.json", {"env": {"DEPLOY_TOKEN": "plain-value"}})
    model.queue("I used plain-value")
    project.ask("a", "use plain-value")
    for view in (["logs", "a"], ["history"], ["status", "--json"]):
        shown = project.run(*view).stdout
        assert ("plain-value" in shown, "use ***" in shown) == (False, True)
