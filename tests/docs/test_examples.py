"""The manual's sessions, programs and recipes do what their pages say."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest

from bridge.model.hints import PROGRAM
from bridge.testing import Reply
from tests.support.pages import DOCS, PAGES, TUTORIAL, blocks, session
from tests.support.workspace import PATIENCE_S

PIPELINE = "bridge.map("
AFTER_AN_ANSWER = r"(?m)^\S+#\d+ done in "
FIGURES = r"(?<=done in )\w[\w.]*|\w+(?=/400k)|\$[\d.]+"


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language) and page != TUTORIAL]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("console")
def test_a_session_prints_what_the_page_shows(bridge, api, page):
    """`cat` makes its file, the model gives the answers shown, and only the figures may differ."""
    for _, shown in session(page):
        api.queue(*map(Reply.bash, re.findall(r"asks to run Bash `(.*)`", shown)))
        answer, *rest = re.split(AFTER_AN_ANSWER, shown)
        api.queue(*[answer] if rest else [])
    for line, shown in session(page):
        program, *args = shlex.split(line)
        if program == "cat":
            bridge.write(args[0], shown)
            continue
        assert program == PROGRAM
        with bridge.start(*args, stderr=subprocess.STDOUT) as process:
            printed = process.communicate(timeout=PATIENCE_S)[0].replace(
                str(bridge.root), "/project"
            )
        assert re.sub(FIGURES, "N", printed) == re.sub(FIGURES, "N", shown), line


@pages_with("python")
def test_the_python_examples_run(bridge, api, page):
    for example in blocks(page, "python"):
        if PIPELINE in example:
            continue
        before = len(api.requests)
        bridge.program = [sys.executable, "-c", example]
        assert bridge.run().stderr == ""
        assert len(api.requests) > before or "api.requests" in example


def test_the_pipeline_reviews_every_file_and_starts_afresh_when_run_again(bridge, api):
    (pipeline,) = [one for one in blocks(DOCS / "python.md", "python") if PIPELINE in one]
    assert len(pipeline.splitlines()) < 30
    api.script = lambda request: Reply(
        tool="StructuredOutput", tool_input={"findings": re.findall(r"src/\w+", request.prompt)}
    )
    python = bridge.at(bridge.root)
    python.program = [sys.executable, "-c", pipeline]
    for names in ([f"src/f{n:02}" for n in range(6)], ["src/f00"]):
        shutil.rmtree(bridge.root / "src", ignore_errors=True)
        for name in names:
            bridge.write(f"{name}.py", "pass")
        assert python.run().stdout.splitlines() == [f"{name}.py ['{name}']" for name in names]
    assert len({request.session_id for request in api.requests}) == 7
    assert bridge.json("status")["handles"] == []


def test_the_notify_recipes_hand_on_an_events_text_as_data(tmp_path):
    for program in ("notify-send", "curl"):
        (tmp_path / program).write_text('#!/bin/sh\nprintf "%s\\n" "$@"; cat')
        (tmp_path / program).chmod(0o755)
    text = "-x $(touch ran) `touch ran`"
    env = {"PATH": f"{tmp_path}:{os.path.dirname(sys.executable)}:{os.defpath}"}
    for recipe in blocks(DOCS / "watching.md", "toml"):
        command, event = tomllib.loads(recipe)["notify"], json.dumps({"text": text}).encode()
        assert text.encode() in subprocess.check_output(
            command, shell=True, input=event, env=env, cwd=tmp_path
        )
    assert not (tmp_path / "ran").exists()
