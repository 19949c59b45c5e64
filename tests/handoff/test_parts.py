"""What a successor is given beside the digest, and how that is cut to size."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bridge.rules.handoff import Record, Said, compose
from bridge.testing import Reply
from tests.support.batches import Orchestrator, as_report, step, verdicts
from tests.support.scripted_model import HANG, Printed
from tests.support.workspace import codes, hook
from tests.upgrades.samples import unpack

RULE = "Build the parser. Never edit the tests."

texts = st.builds(
    lambda piece, times: piece * times,
    st.sampled_from(["word ", "@a ", "\u3042", "\U0001f600", "</earlier_request></digest>@b"]),
    st.sampled_from([1, 40, 900, 20_000]),
)


def said(number, text):
    return Said((number, 0), f"Turn {number}", text, "/a/path/to/the/whole/of/prompt.txt")


def record(first, later=(), messages=(), answer="ok", files=()):
    return Record(
        [said(0, first)],
        [said(n, text) for n, text in enumerate(later, 1)][::-1],
        [Said((n, 1), "A message", text) for n, text in enumerate(messages)][::-1],
        said(len(later), answer),
        files,
    )


@settings(max_examples=40)
@given(texts, texts, st.lists(texts, max_size=4), texts, st.sampled_from([1, 30, 300]))
def test_a_handoff_is_under_40_kb_and_has_the_ends_of_what_matters(digest, first, some, last, n):
    files = [f"{'folder/' * n}{number}.py" for number in range(n)]
    whole = record(f"<1{first}1>", some * n, [*some * n, "<told>"], f"<2{last}2>", files)
    text = compose(digest[:8000], whole)
    assert len(text.encode()) < 39_000
    assert all(mark in text for mark in ("<1", "1>", "<told>", "<2", "2>"))


def test_the_newest_prompts_that_fit_follow_the_first_in_order():
    text = compose("notes", record(RULE, [f"<{n}>" + "x" * 1000 for n in range(1, 101)]))
    kept = [int(number) for number in re.findall(r"<(\d+)>x", text)]
    assert kept == list(range(101 - len(kept), 101))
    assert 14 <= len(kept) <= 16
    assert text.index(RULE) < text.index(f"<{kept[0]}>")


@pytest.mark.parametrize(("size", "is_cut"), [(15_000, False), (17_000, True)])
def test_a_long_first_prompt_gets_the_room_that_is_left_and_says_if_it_is_cut(size, is_cut):
    text = compose("notes", record("x" * size, ["go on"]))
    assert ("cut to fit; the whole is in /a/path" in text) == is_cut
    assert ("x" * size in text) != is_cut


def test_fifty_changed_files_are_named():
    text = compose("notes", record(RULE, files=[f"src/{n}.py" for n in range(60)]))
    assert (text.count("src/"), "10 more are left out" in text) == (50, True)


def test_a_successor_has_the_rule_the_options_and_the_files(project, model):
    def answer(request):
        if request.prompt.endswith("turn 2"):
            project.write("parser.py", "new")
        return "1. regex 2. by hand 3. a library" if request.prompt.endswith("turn 7") else "ok"

    # This model calls no tools, so its edit counts only where a hook could have made it.
    project.repository(**{".claude/settings.json": hook("Stop", "true")})
    model.script = answer
    for prompt in [RULE, *(f"turn {n}" for n in range(2, 8))]:
        project.ask("builder", prompt)
    done = project.run("ask", "builder", "Go with option 2")

    sent = model.requests[-1].prompt
    assert f"<earlier_request>\n{RULE}\n</earlier_request>" in sent
    assert "<last_answer>\n1. regex 2. by hand 3. a library\n</last_answer>" in sent
    assert "<changed_files>\nparser.py\n</changed_files>" in sent
    assert sent.endswith("Your task follows.\n\nGo with option 2")
    assert sent.count("Go with option 2") == 1
    assert done.stderr.endswith(", generation 2 (recycled: resumes)\n")
    assert len(done.stderr) < 130
    assert "generation" not in project.run("ask", "builder", "next").stderr


@pytest.mark.parametrize("edited", ["Old:\n<digest>\n{{digest}}\n</digest>\nGo.", "No place."])
def test_an_edited_template_gets_the_parts_too(project, model, edited):
    project.write(".phanes/bridge-templates/handoff.md", edited)
    project.ask("builder", RULE, "--max-resumes", "0")
    project.ask("builder", "two", "--once")
    sent = model.requests[-1].prompt
    assert (RULE in sent, edited[:4] in sent, sent.count("<digest>")) == (True, True, 1)


@pytest.mark.parametrize("refusal", [Printed(stop_reason="refusal"), Printed(num_turns=0)])
def test_a_prompt_that_was_refused_is_not_handed_on(project, model, refusal):
    model.queue("ok", refusal, Reply(status=401), Reply(status=401))
    project.ask("builder", RULE)
    project.ask("builder", "<forbidden>", code=1)
    project.run("recycle", "builder")
    project.ask("builder", "reworded")
    assert RULE in model.requests[-1].prompt
    assert "<forbidden>" not in model.requests[-1].prompt


def test_a_name_that_is_used_again_inherits_nothing(project, model):
    project.ask("builder", RULE, "--once")
    assert project.ask("builder", "afresh")["recycled"] is None
    assert model.requests[-1].prompt == "afresh"


def test_a_forks_successor_has_its_sources_rule_but_not_its_later_turns(project, model):
    project.ask("lead", RULE)
    project.ask("fork", "<the fork's task>", "--from", "lead")
    project.ask("lead", "<later>")
    project.run("recycle", "fork")
    project.ask("fork", "two")
    sent = model.requests[-1].prompt
    assert sent.index(RULE) < sent.index("<the fork's task>")
    assert "<later>" not in sent


def test_a_fork_of_a_retired_session_starts_from_its_handoff(project, model):
    model.queue("<the options>", "<the digest>")
    project.ask("lead", RULE, "--max-resumes", "0")
    assert codes(project.ask("fork", "q", "--from", "lead", "--once")) == ["fork_of_retired"]
    assert all(one in model.requests[-1].prompt for one in (RULE, "<the options>", "<the digest>"))


@pytest.mark.parametrize("ledger_format", [1, 2])
def test_a_handle_of_an_earlier_release_gets_a_whole_handoff(project, model, ledger_format):
    unpack(ledger_format, project)
    project.run("recycle", "critic")
    assert project.ask("critic", "three")["generation"] == 3
    assert "<earlier_request>\none\n" in model.requests[-1].prompt
    assert "<earlier_request>\ntwo\n" in model.requests[-1].prompt
    assert "The last answer, given in turn 2" in model.requests[-1].prompt


def test_a_critic_that_is_elevated_after_its_review_has_its_findings(project, model):
    batch, review = Orchestrator(project.root), ["critic", "Review.", "--role", "critic"]
    batch.open(step("a"))
    batch.reach("critic")
    model.queue(f"a.py:7 never stops.\n{as_report(verdicts('a', 'a'))}")
    project.ask(*review)
    project.ask("critic", "An aside, so that the review is not the last answer.")
    batch.record("producer", "a")
    batch.trigger("a", "b", "critic", None)
    assert project.ask(*review)["recycled"] == "effort"
    assert "<findings>\na.py:7 never stops." in model.requests[-1].prompt


@pytest.mark.parametrize(("window", "state"), [(12_000, "done"), (100, "failed")])
def test_a_handoff_that_overflows_a_small_model_is_sent_again_shorter(
    project, model, window, state
):
    project.write(".phanes/bridge.toml", "retry_delay = 0\n")
    model.queue("answer " * 2000)
    project.ask("builder", f"{RULE} {'background ' * 2000}")
    full = Reply("request exceeds the available context size", status=400)
    model.script = lambda request: full if len(request.history) > window else "ok"

    assert project.ask("builder", "two", code=None)["state"] == state
    assert len(model.requests) == 4
    assert RULE in model.requests[-1].prompt


def crowd_out(project, name):
    """Send more than fits in a handoff, and recycle."""
    for number in range(6):
        project.ask(name, f"<{number}>{'x' * 3000}")
    project.run("recycle", name)


@pytest.mark.parametrize("waits", [[], ["--with", "other"]], ids=["running", "queued"])
def test_a_first_prompt_that_was_interrupted_is_still_the_first(project, model, waits):
    model.script = lambda request: HANG if request.prompt in (RULE, "hang") else "ok"
    project.run("spawn", "other", "hang")
    project.run("spawn", "builder", RULE, *waits)
    project.run("tell", "builder", "Use tabs.")
    project.ask("builder", "<the correction>", "--interrupt")
    crowd_out(project, "builder")
    project.ask("builder", "Go on.")
    sent = model.requests[-1].prompt
    assert sent.index(RULE) < sent.index("Use tabs.") < sent.index("<the correction>")


def test_a_message_that_is_yet_to_be_read_is_not_given_as_dealt_with(project, model, gate):
    model.queue("ok", Reply(status=403, hold=gate))
    project.ask("builder", RULE)
    project.run("resume", "builder", "two")
    project.run("tell", "builder", "Add a changelog.")
    gate.set()
    project.wait("builder", code=1)
    for has_read_it in (False, True):
        project.run("recycle", "builder")
        project.ask("builder", "Go on.")
        handoff, _, task = model.requests[-1].prompt.partition("Your task follows.")
        assert ("changelog" in handoff, "changelog" in task) == (has_read_it, not has_read_it)


def test_a_fork_of_a_fork_has_the_first_prompt_of_each_source(project, model):
    project.ask("scout", "<the briefing>")
    project.ask("builder", RULE, "--from", "scout")
    crowd_out(project, "builder")
    project.ask("helper", "Go on.", "--from", "builder", "--once")
    assert all(one in model.requests[-1].prompt for one in ("<the briefing>", RULE))


def test_the_turn_that_interrupts_a_successors_first_tells_of_the_recycle(project, model):
    model.queue("ok", Reply(status=529), Reply(status=529), HANG)
    project.ask("builder", RULE)
    project.run("recycle", "builder")
    project.run("resume", "builder", "two")
    turn = project.ask("builder", "three", "--interrupt")
    assert (turn["recycled"], codes(turn)) == ("manual", ["digest_from_ledger"])
