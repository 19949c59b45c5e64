"""The real `claude` follows the installed skill, and each command works as it is written."""

import re

import pytest

from bridge.prompts import built_in
from bridge.testing import Reply
from tests.support.batches import Orchestrator, as_report, diff_of, verdicts
from tests.support.real_orchestrator import commands_in, orchestrate

pytestmark = pytest.mark.commands_in_process
FOLDER = ".claude/skills/phanes-bridge"
BATCH_PAGE = built_in("skill-batch")
APPLIED = as_report({"failed_step": "none"})


def write(path, content):
    return Reply(tool="Write", tool_input={"file_path": str(path), "content": content})


def taught(words):
    (command,) = [one for one in commands_in(BATCH_PAGE) if f"phanes-bridge {words}" in one]
    return command


@pytest.fixture
def app(bridge):
    """A repository with the plan of batch.md, whose `npm test` passes once tokens are checked."""
    npm = bridge.home / "bin" / "npm"
    npm.parent.mkdir()
    npm.write_text("#!/bin/sh\ngrep -q checked src/auth.py && echo 3 passed\n")
    npm.chmod(0o755)
    bridge.env["PATH"] = f"{npm.parent}:{bridge.env['PATH']}"
    bridge.repository(**{"plan.json": re.search(r"```json\n(.*)", BATCH_PAGE)[1]})
    return bridge


def test_every_command_of_the_skill_works(app, api, gate):
    builder = [write(app.root / "fix.py", "x"), Reply.bash("npm ci"), Reply.bash("git push")]

    def worker(request):
        if "Review the whole project" in request.prompt:
            return Reply(hold=gate)
        if "Fix the login bug" in request.history and builder:
            return builder.pop(0)
        if request.failed_check is not None:
            return write("src/auth.py", "checked\n")
        if "Add the endpoint" in request.prompt:
            return write("api.py", "endpoint\n")
        return "ok"

    def conduct():
        yield Reply(tool="Skill", tool_input={"skill": "phanes-bridge"})
        assert "What a successor knows" in api.requests[-1].prompt
        for command in commands_in((app.root / FOLDER / "SKILL.md").read_text()):
            if " retry " in command:
                gate.set()
            seen = yield command
            asks_for_a_tool = "--approvals" in command or " approve " in command
            assert seen.code == (6 if asks_for_a_tool else 0), (command, seen.text)

    orchestrate(app, api, conduct(), worker)
    sent = [one.prompt for one in api.requests if one.session_id != api.requests[0].session_id]
    assert "## Task\nReview `src/auth.py`. Never edit $HOME or the tests." in sent[0]
    assert any("+endpoint" in prompt for prompt in sent)
    assert (app.root / "api.py").read_text() == "endpoint\n"
    assert not (app.root / "fix.py").exists()
    assert [run["passed"] for run in app.json("result", "fixer")["checks"]] == [False, True]


def test_a_batch_with_a_failed_review_and_a_security_step_changes_its_files(app, api):
    def worker(request):
        """Each worker goes only by what its prompt holds."""
        prompt, patches = request.prompt, re.findall(r"PATCH<(.*?)>", request.prompt)
        if request.after_tool:
            failing = [] if "3 passed" in prompt else ["2.1"]
            is_executor = "Apply this patch" in request.history
            return APPLIED if is_executor else as_report(verdicts(["2.1"], failing))
        if "Answer with the whole patch" in prompt:
            return "PATCH<checked>" if "It checks nothing." in prompt else "PATCH<draft>"
        if "Apply this patch" in prompt:
            return write(app.root / "src/auth.py", patches[-1])
        if "Run the tests" in prompt:
            return Reply.bash("npm test")
        if patches[-1:] == ["checked"]:
            return as_report(verdicts(["2.1"]))
        return "It checks nothing.\n" + as_report(verdicts(["2.1"], ["2.1"]))

    taken = []

    def conduct():
        yield Reply(tool="Skill", tool_input={"skill": "phanes-bridge"})
        page = yield Reply(tool="Read", tool_input={"file_path": f"{app.root}/{FOLDER}/batch.md"})
        command = taught("batch open")
        while len(taken) < 12:
            assert command in page.text
            seen = yield command
            assert seen.code == 0, (command, seen.text)
            due = re.search(r"(?m)^due: (.*?)(?: --|,|$)", seen.text)[1]
            if due == "nothing":
                assert '"verdict":"pass"' in seen.text
                assert '"blockers":"none"' in seen.text
                return
            taken.append(due)
            command = taught(due if due.startswith("batch") else f"ask {due}")

    orchestrate(app, api, conduct(), worker)
    assert taken == [
        "batch trigger 2.1 a", "producer", "critic", "producer", "critic",
        "security", "executor", "verifier", "batch close",
    ]  # fmt: skip
    assert (app.root / "src/auth.py").read_text() == "checked"


def test_the_other_commands_of_the_batch_page_work(app, api):
    batch = Orchestrator(app.root)
    batch.open_batch("plan.json", 3, None, True)
    batch.reach("executor")
    app.write("src/auth.py", "checked\n")
    app.write("fix.diff", diff_of(1, "src/auth.py"))
    app.write("report.md", APPLIED)
    names = ["resize", "trigger 2.1 b", "self-fix", "brief", "record", "status"]
    commands = [taught(f"batch {name}") for name in names]
    in_the_whole_batch = r"phanes-bridge (ask|batch (open|close|trigger 2.1 a)) "
    rest = [one for one in commands_in(BATCH_PAGE) if not re.match(in_the_whole_batch, one)]
    assert sorted(commands) == sorted(rest)

    def conduct():
        for command in commands:
            seen = yield command
            assert seen.code == 0, (command, seen.text)

    orchestrate(app, api, conduct(), worker=None)
    assert batch.due() == [("verifier", "2.1")]


def test_a_turn_costs_one_call_and_under_130_bytes_also_across_a_recycle(app, api):
    def conduct():
        for number in range(3):
            seen = yield f"phanes-bridge ask critic 'Review part {number}' --max-resumes 1"
            assert seen.text.startswith("No findings.\n")
            assert len(seen.text.encode()) - len("No findings.") < 130, seen.text

    orchestrate(app, api, conduct(), lambda request: "No findings.")
    assert app.status("critic")["generation"] == 2
