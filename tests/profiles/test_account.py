"""A conversation stays with the API and the kind of login that it began with."""

import pytest

from bridge.testing import Reply
from tests.support.hints import follow

ELSEWHERE = {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1/tenant-secret"}


@pytest.mark.parametrize(
    "env",
    [
        ELSEWHERE,
        {"ANTHROPIC_BASE_URL": ""},
        {"ANTHROPIC_API_KEY": ""},
        {"ANTHROPIC_AUTH_TOKEN": "token"},
        {"CLAUDE_CODE_USE_BEDROCK": "1"},
    ],
)
def test_another_account_is_refused_until_it_is_accepted(project, model, env):
    project.ask("a", "one")
    for call in (["resume", "a", "two"], ["ask", "b", "go", "--from", "a"], ["recycle", "a"]):
        error = project.refusal(*call, env=env)
        assert (error["code"], next(iter(env)) in error["message"]) == ("account_changed", True)
    assert len(model.requests) == 1
    follow(project, error, env=env)
    assert project.ask("a", "two", env=env)["state"] == "done"
    assert "tenant-secret" not in str(project.sql("SELECT * FROM handles"))


def test_a_key_after_a_spawn_on_a_subscription_is_refused(project):
    project.ask("a", "one", env={"ANTHROPIC_API_KEY": ""})
    assert "ANTHROPIC_API_KEY is now set" in project.refusal("ask", "a", "two")["message"]


def test_a_rotated_key_and_another_spelling_of_the_address_go_on(project):
    project.ask("a", "one")
    url = project.env["ANTHROPIC_BASE_URL"] + "/"
    env = {"ANTHROPIC_API_KEY": "sk-rotated", "ANTHROPIC_BASE_URL": url}
    assert project.ask("a", "two", env=env)["state"] == "done"


def test_a_first_turn_is_retried_with_a_corrected_address(project, model):
    model.queue(Reply(status=401))
    error = project.ask("a", "one", code=1, env=ELSEWHERE)["error"]
    follow(project, error)
    assert project.wait("a")[0]["state"] == "done"


def test_a_queued_turn_does_not_follow_settings_that_name_another_api(project, model, gate):
    model.queue(Reply(hold=gate))
    project.run("spawn", "a", "one")
    project.run("resume", "a", "two")
    project.write(".claude/settings.json", {"env": ELSEWHERE})
    gate.set()
    error = project.wait("a#2", code=1)[0]["error"]
    assert (error["code"], len(model.requests)) == ("account_changed", 1)
    follow(project, error)
    assert project.wait("a#2")[0]["state"] == "done"
