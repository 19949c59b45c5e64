"""Input past a limit gets a short exit 2, and input within it is read."""

import json
import os

import pytest

from bridge.model import parsing
from bridge.testing import Reply
from tests.support.hints import follow

MB = 1_000_000


def refused(project, *args):
    message = project.refusal(*args, code=2)["message"]
    assert len(message) <= 1000
    return message


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("a" + ".a" * 20_000 + " = 1", "line 1 has over 200 dots"),
        ("\n[a" + '."a"' * 10_000 + "]", "line 2 has over 200 dots"),
        (f'timeout = "{"x" * MB}"', "over 64 KiB"),
        (f'timeout = "{"x" * 50_000}"', "but must be a time"),
        (f"{'x' * 50_000} = 1", "unknown key"),
        ("timeout = " + "[" * 5000, "not valid TOML"),
    ],
    ids=range(6),
)
def test_oversized_settings_are_refused(project, toml, cause):
    project.write(".phanes/bridge.toml", toml)
    assert cause in refused(project, "status")


def test_a_pipe_is_read_only_where_the_caller_names_it(project, model):
    reader, writer = os.pipe()
    os.write(writer, b"<piped>")
    os.close(writer)
    project.ask("a", "-f", f"/dev/fd/{reader}")
    os.close(reader)
    assert "<piped>" in model.requests[0].prompt
    os.mkfifo(project.root / ".phanes/bridge.toml")
    assert "not a regular file" in refused(project, "status")


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ('{"required": ["a"], "required": ["b"]}', "'required' twice"),
        ('{"properties": {"a": {"type": "string", "type": "number"}}}', "'type' twice"),
        ('{"maximum": NaN}', "not valid JSON"),
        ('{"title": "\\ud800"}', "not valid JSON"),
        ('{"not":' * 100 + "{}" + "}" * 100, "nested"),
        ('{"title": "' + "語" * 34_000 + '"}', "over 100,000 bytes"),
    ],
    ids=range(6),
)
def test_a_schema_that_claude_would_misread_is_refused(project, schema, cause):
    project.write("schema.json", schema)
    assert cause in refused(project, "spawn", "a", "go", "--schema", "schema.json")


def test_a_schema_is_measured_as_utf_8(project, model):
    schema = {"type": "object", "description": "語" * 18_000}
    project.write("schema.json", json.dumps(schema, ensure_ascii=False))
    project.run("spawn", "a", "go", "--schema", "schema.json")
    argv = model.requests[0].argv
    assert json.loads(argv[argv.index("--json-schema") + 1]) == schema


def test_an_ordinary_schema_needs_no_utf_8_locale():
    assert parsing.schema({"title": "語"}).isascii()


def test_a_plan_with_an_endless_path_is_refused(project):
    step = {"id": "a", "phase": "1", "tier": "T2", "files": ["a/" * (MB // 2)]}
    project.write("plan.json", {"steps": [step]})
    assert "at most 4096" in refused(project, "batch", "open", "-f", "plan.json")


def test_the_files_of_a_prompt_share_one_limit(project):
    project.write("big.txt", "x" * 5 * MB)
    files = ["-f", "big.txt"] * 2
    assert "over 8 MiB" in refused(project, "spawn", "a", *files, "-f", "never-read.txt")


def test_waiting_messages_share_one_limit(project, model, gate):
    model.queue(Reply(hold=gate))
    project.write("big.txt", "x" * 5 * MB)
    project.run("spawn", "a", "go")
    project.run("tell", "a", "-f", "big.txt")
    assert "over 8 MiB" in refused(project, "tell", "a", "-f", "big.txt")
    project.run("tell", "a", "<small>")
    gate.set()
    assert [turn["state"] for turn in project.wait()] == ["done", "done"]
    assert "<small>" in model.requests[-1].prompt


def test_attached_answers_count_toward_the_prompts_limit(project, model):
    model.queue("x" * 5 * MB, "y" * 5 * MB)
    project.run("spawn", "a", "go")
    project.run("spawn", "b", "go")
    assert "over 8 MiB" in refused(project, "spawn", "c", "go", "--with", "a", "--with", "b")
    assert project.ask("c", "go", "--with", "a")["state"] == "done"


def test_answers_that_outgrow_the_limit_later_fail_the_turn_before_its_launch(project, model, gate):
    model.script = lambda request: Reply("x" * 5 * MB, hold=gate)
    project.run("spawn", "a", "go")
    project.run("spawn", "b", "go")
    project.run("spawn", "c", "go", "--with", "a", "--with", "b")
    gate.set()
    error = project.wait("c", code=1)[0]["error"]
    assert (error["code"], "attach fewer" in error["message"]) == ("bad_prompt", True)
    assert len(model.requests) == 2
    model.queue("short")
    follow(project, error)
    assert project.wait("c")[0]["result"] == "short"
