"""A conversation stays with the API and the login that it began with."""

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


def log_in(project, user="ann", organization="firm", folder="../h", **more):
    login = {"displayName": '}"', "accountUuid": user, "organizationUuid": organization, **more}
    project.write(f"{folder}/.claude.json", {"oauthAccount": login, "cache": {"accountUuid": more}})


@pytest.mark.parametrize("change", [{"user": "bob"}, {"organization": "home"}])
def test_another_subscription_is_refused_until_it_is_accepted(project, model, change):
    del project.env["ANTHROPIC_API_KEY"]
    log_in(project)
    project.ask("a", "one")
    log_in(project, **change)
    error = project.refusal("ask", "a", "two")
    assert (error["code"], len(model.requests)) == ("account_changed", 1)
    assert "the login of claude is different" in error["message"]
    follow(project, error)
    assert project.ask("a", "two")["state"] == "done"


def test_the_login_is_that_of_the_handles_own_config_folder(project):
    del project.env["ANTHROPIC_API_KEY"]
    log_in(project, folder="own")
    project.ask("a", "one", env={"CLAUDE_CONFIG_DIR": "own"})
    log_in(project, user="bob")
    project.ask("a", "two")
    log_in(project, user="bob", folder="own")
    assert project.refusal("ask", "a", "three")["code"] == "account_changed"


def test_a_token_in_place_of_the_login_is_refused_and_a_new_token_is_not(project):
    del project.env["ANTHROPIC_API_KEY"]
    log_in(project)
    project.ask("a", "one")
    error = project.refusal("ask", "a", "two", env={"CLAUDE_CODE_OAUTH_TOKEN": "first"})
    follow(project, error, env={"CLAUDE_CODE_OAUTH_TOKEN": "first"})
    assert project.ask("a", "two", env={"CLAUDE_CODE_OAUTH_TOKEN": "next"})["state"] == "done"


def test_a_renewed_login_and_one_that_is_not_billed_go_on(project):
    log_in(project)
    project.ask("keyed", "one")
    project.ask("a", "one", env={"ANTHROPIC_API_KEY": ""})
    log_in(project, emailAddress="new@example.invalid")
    assert project.ask("a", "two", env={"ANTHROPIC_API_KEY": ""})["state"] == "done"
    log_in(project, user="bob")
    assert project.ask("keyed", "two")["state"] == "done"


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
