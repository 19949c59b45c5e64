"""What a caller is told, what it need not type, and the same commands from Python."""

import json
import re
import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

from bridge import BridgeError, InvalidInput, Refused
from bridge.cli.commands import batch as commands
from bridge.client.batch import AsyncBatches, Batches
from tests.support.batches import Orchestrator, diff_of, phanes_report, step, verdicts
from tests.support.pages import blocks, parse
from tests.support.scripted_model import HANG
from tests.support.workspace import ROOT, until


@pytest.fixture
def run(batch, monkeypatch):
    """Runs a `batch` command line in this process, and returns what it prints."""
    monkeypatch.setattr(commands, "caller", lambda: batch.caller)

    def invoke(line):
        args = shlex.split(line.removeprefix("phanes-bridge batch"))
        result = CliRunner().invoke(commands.batch, args, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return invoke


def advised(action, *args, **options):
    with pytest.raises(BridgeError) as refused:
        action(*args, **options)
    return re.findall(r"`(phanes-bridge .*?)`", refused.value.hint)


@pytest.mark.parametrize("choice", [0, -1])
@pytest.mark.parametrize(
    ("role", "text", "options"),
    [
        ("critic", "Fine.", ""),
        ("executor", "Done.", ""),
        ("executor", "Done.", "--outcome fail"),
        ("executor", "Done.", "--failed-step z"),
        ("executor", "Done.", "--outcome pass --failed-step a"),
        ("verifier", "Verdict: FAIL", "--outcome pass"),
        ("verifier", phanes_report(**verdicts("b", "b")), ""),
    ],
)
def test_the_hint_for_an_unclear_outcome_records_the_turn(batch, run, role, text, options, choice):
    batch.open(step("a"), step("b"), strict=True)
    batch.reach(role)
    before = batch.status()["chain_turns"]
    batch.write("my report.md", text)
    run(advised(run, f"record {role} -f 'my report.md' {options}")[choice])
    assert batch.status()["chain_turns"] == before + 1


def test_hints_lead_through_a_plan(batch, run):
    assert "--strict" in run(*advised(run, "next"))
    batch.open(step("a", "T1", security=True), step("b", "T1"))
    assert "(security, credentials or money)" in run("next")
    run(advised(run, "close")[-1])
    assert '"ss_written":"S1"' in run(advised(run, "close --summary S1")[-1])
    run(*advised(run, "open -f plan.json --size 4 --strict"))
    for _ in range(4):
        run("record critic --outcome fail")
    for command in advised(run, "record critic"):
        run(command)
    assert "batch 3 open, strict" in run(advised(run, "record critic")[0])


def test_status_names_the_reports_and_brief_prints_the_brief_alone(batch, run):
    batch.open(step("a", "T1"))
    assert run("brief critic").startswith("End your report with this JSON")
    batch.record("critic", "a")
    assert f"report of critic a: {batch.root}/reports/bridge/batch-1/1-critic.md" in run("status")
    with pytest.raises(Refused, match="no critic is due for step a"):
        run("brief critic")


def test_an_effort_is_raised_only_by_an_elevation(delegator, model):
    delegator.open(step("a", "T1", security=True))
    workers = delegator.bridge
    model.script = lambda request: phanes_report(**verdicts("a"))
    (elevate,) = advised(workers.ask, "critic", "Review.", role="critic", effort="high")
    assert elevate.endswith("batch trigger a a --elevate critic")
    delegator.trigger("a", "a", "critic", None)
    assert workers.ask("critic", "Review.", role="critic", effort="high").effort == "high"
    with pytest.raises(Refused, match="only an elevation"):
        workers.ask("critic", "And?", effort="high")
    workers.ask("outsider", "One.")
    assert workers.ask("outsider", "Two.", effort="max").effort == "max"


def test_a_repeated_ask_with_no_steps_joins_its_turn(project, model):
    model.queue(HANG)
    Orchestrator(project.root).open(step("a"), step("b"))
    for _ in range(2):
        turn = project.ask("maker", "Make.", "--role", "producer", "--wait-for", 0, code=3)
        assert (turn["turn"], turn["steps"]) == (1, ["a", "b"])


def test_the_critic_waits_for_a_further_producer(delegator, model):
    delegator.open(step("a"), step("b"))
    delegator.reach("critic")
    model.queue(HANG)
    delegator.bridge.spawn("author", "Patch.", role="producer", steps=["b"])
    until(lambda: model.requests)
    assert delegator.due() == []
    assert advised(delegator.record, "critic", "a") == ["phanes-bridge wait author"]


async def test_python_gets_what_json_prints(batch, run):
    batch.open(step("a"), step("b"), size=1)
    batch.close(early=True)
    batch.write("code.py", "x\n")
    diff = batch.root / batch.write("fix.diff", diff_of(1))
    batches = AsyncBatches(batch.caller)
    await batches.open(batch.root / "plan.json", strict=True, continue_=True)
    await batches.resize(2, by="planner", reason="small")
    await batches.trigger("a", "b", elevate="critic")
    await batches.record("producer", steps=["a", "b"], agent="maker")
    assert (await batches.brief("critic", steps="a,b"))["steps"] == ["a", "b"]
    await batches.self_fix("critic", step="a", diff=diff, check="true")
    await batches.record("critic", outcome="pass")
    await batches.record("executor", file=diff, failed_step="b")
    assert (await batches.next())["due"] == [{"role": "verifier", "steps": ["a"]}]
    closed = await batches.close(summary="S1")
    assert closed == await batches.status()
    assert repr(closed) == repr(json.loads(run("status --json")))


def test_a_dict_is_a_plan_and_a_roles_result_has_the_batch(delegator, model):
    workers, plan = delegator.bridge, {"steps": [step("a", "T1"), step("b", "T1")]}
    workers.batch.open(plan)
    model.queue(phanes_report(**verdicts("a")))
    turn = workers.ask("critic", "Review.", role="critic")
    assert turn.batch == workers.result("critic").batch == workers.batch.status()
    assert turn.batch["due"] == [{"role": "executor", "steps": ["a"]}]
    assert workers.ask("other", "Hello.").batch is None
    workers.batch.record("executor", outcome="pass")
    workers.batch.close()
    assert workers.batch.open(plan, continue_=True)["steps"] == ["b"]
    for bad in ({"steps": [{"id": "a"}]}, {"steps": object()}):
        with pytest.raises(InvalidInput, match="the plan"):
            workers.batch.open(bad)


@pytest.mark.parametrize("id", ["Step 1(a)", "a;touch x", "it's", 'a "b"', "$HOME"])
def test_a_due_line_keeps_an_odd_id_as_one_word(batch, run, id):
    batch.open(step(id, "T1", security=True, files=["a.py"]))
    trigger, critic = re.findall(r"(?m)^due: (.*)", run("next"))
    assert critic == f"critic --steps {shlex.quote(id)}"
    run(trigger.removeprefix("batch ").partition("--elevate")[0] + "--decline small")
    form = run("brief critic").partition("follows it: ")[2]
    batch.write("report.md", form.replace(" V", ' "pass"'))
    assert "due: security" in run(f"record {critic} -f report.md")


def test_python_refuses_what_the_command_line_would(batch):
    batches = Batches(batch.caller)
    with pytest.raises(InvalidInput, match="--size"):
        batches.open("plan.json", size=0)
    with pytest.raises(InvalidInput, match="one of elevate and decline"):
        batches.trigger("a", "b")


def test_the_python_client_imports_nothing_heavy_until_it_is_used():
    code = "import sys, bridge.client.public; print({'pydantic', 'asyncio'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_batch_skill_is_short_and_its_commands_parse():
    skill = ROOT / "bridge/prompts/skill-batch.md"
    taught = {parse(line) for line in "".join(blocks(skill, "sh")).splitlines()}
    assert taught >= {("batch", name) for name in ("open", "brief", "record", "close")}
    assert len(skill.read_bytes()) < 3500
