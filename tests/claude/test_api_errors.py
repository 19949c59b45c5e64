"""Only what is known to pass is tried again, and a session retires only for its own fault."""

import json
import os
import zoneinfo

import pytest

from bridge.claude.outcome import ending, usage_limits
from bridge.claude.outcome.result import parse_result
from bridge.testing import Reply

pytestmark = pytest.mark.commands_in_process


@pytest.mark.contract
@pytest.mark.parametrize(
    ("reply", "code", "advice"),
    [
        (Reply("more", stop_reason="max_tokens"), "output_limit", "resume critic"),
        (Reply("no", stop_reason="refusal"), "refused", "recycle critic"),
        (Reply("This organization has been disabled.", status=400), "auth", "retry critic"),
        (Reply("Fable 5 requires usage credits", status=429), "usage_limit", "retry critic"),
    ],
    ids=lambda value: value if isinstance(value, str) and " " not in value else "",
)
def test_what_cannot_pass_is_sent_once_and_costs_no_session(bridge, api, reply, code, advice):
    first = bridge.ask("critic", "one")
    api.script = lambda request: reply
    turn = bridge.ask("critic", "two", code=5 if code == "usage_limit" else 1)
    assert (turn["error"]["code"], advice in turn["error"]["hint"]) == (code, True)
    assert (turn["session_id"], turn["retired"]) == (first["session_id"], None)
    assert len(bridge.json("usage")["invocations"]) == 2


@pytest.mark.parametrize(
    ("status", "text", "code", "then"),
    [
        (400, "API Error: 400 messages.3: tool_use ids must be unique", "api_error", "retire"),
        (400, "API Error: 400 Could not process image", "api_error", "retire"),
        (400, "API Error: 400 status code (no body)", "api_error", "retire"),
        (400, "request (879 tokens) exceeds the available context size", "api_error", "retire"),
        (400, "Prompt too long: 32799 tokens exceeds max context window", "api_error", "retire"),
        (400, "This model's maximum context length is 8192 tokens", "api_error", "retire"),
        (400, "Input is too long for requested model.", "api_error", "retire"),
        (400, "The input token count (9) exceeds the maximum allowed", "api_error", "retire"),
        (400, "Your request exceeded model token limit: 262144", "api_error", "retire"),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 4096", "api_error", "retire"),
        (500, "litellm.ContextWindowExceededError", "api_error", "retire"),
        (429, "This request would exceed your input tokens per minute", "api_error", "retry"),
        (400, "API Error: 400 tools.0.name: String is too long", "api_error", "stop"),
        (413, "Request too large", "api_error", "retire"),
        (400, "API Error: 400 max_tokens: 128000 > 64000", "api_error", "stop"),
        (400, "API Error: 400 tools.0.input_schema: JSON schema is invalid", "api_error", "stop"),
        (400, "API Error: 400 Output blocked by content filtering policy", "api_error", "stop"),
        (400, "API Error: 400 We've updated our Consumer Terms", "auth", "stop"),
        (400, "API Error: 400 messages.3.tool_use.input.timeout: not valid", "api_error", "retire"),
        (400, "API Error: 400 tools.3.input_schema.properties.image: invalid", "api_error", "stop"),
        (400, "API Error: 400 system: text content blocks must be non-empty", "api_error", "stop"),
        (400, "API Error: 400 This model doesn't support tool use.", "api_error", "stop"),
        (400, "API Error: 400 Unknown route. Please quote this message.", "api_error", "stop"),
        (402, "API Error: 402 Payment required", "usage_limit", "stop"),
        (404, "There's an issue with the selected model", "api_error", "stop"),
        (429, "Your seat type doesn't include extra usage", "usage_limit", "stop"),
        (429, "Your usage allocation has been disabled by your admin", "usage_limit", "stop"),
        (429, "Extra usage is required for long context requests", "usage_limit", "stop"),
        (429, "This service is disabled for your org", "auth", "stop"),
        (501, "API Error: 501 Not implemented", "api_error", "stop"),
        (None, "API Error: something new", "api_error", "stop"),
        (None, "API Error: Unable to connect: self-signed certificate", "api_error", "stop"),
        (None, "API Error: Connection error.", "api_error", "retry"),
        (503, "API Error: 503 upstream", "api_error", "retry"),
    ],
)
def test_whose_fault_an_api_error_is(status, text, code, then):
    printed = {"is_error": True, "terminal_reason": "api_error", "api_error_status": status}
    result = parse_result(json.dumps(printed | {"result": text}).encode())
    fault = ending.fault_of(result, "", True, 0)
    assert (fault.code, fault.session_lost, fault.transient) == (
        code,
        then == "retire",
        then == "retry",
    )


def test_a_fault_of_claudes_own_costs_no_session():
    errors = ["[ede_diagnostic] result_type=user last_content_type=n/a stop_reason=tool_use"]
    printed = {"is_error": True, "subtype": "error_during_execution", "errors": errors}
    fault = ending.fault_of(parse_result(json.dumps(printed).encode()), "", True, 0)
    assert (fault.code, fault.session_lost) == ("claude_error", False)


def test_an_older_zone_name_is_known_on_a_system_without_it():
    zoneinfo.reset_tzpath([])
    zoneinfo.ZoneInfo.clear_cache()
    try:
        assert usage_limits.reset_time("resets 2pm (Asia/Calcutta)", 0) == 8.5 * 3600
    finally:
        zoneinfo.reset_tzpath()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--permission-mode", "bypassPermissions"], "root"),
        (["--", "--mcp-config", "none.json"], "none.json"),
        (["--", "--json-schema", "{"], "json-schema"),
    ],
)
def test_a_launch_that_claude_refuses_says_why(bridge, options, cause):
    if cause == "root" and os.geteuid():
        pytest.skip("only root is refused")
    error = bridge.ask("critic", "review", *options, code=1)["error"]
    assert (error["code"], cause in error["message"]) == ("launch_failed", True)
