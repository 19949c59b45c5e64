"""However late `claude` writes its transcript, the approval hook finds its own call in it."""

import json
import os
from types import SimpleNamespace

import pytest

from bridge.hooks import other_hooks
from bridge.model.tool_calls import Call
from bridge.system import identity

CALL = Call("Write", {"file_path": "ours"})


@pytest.mark.parametrize(
    ("asked_before", "writes"),
    [
        pytest.param(0, ["", "ours", "result"], id="first"),
        pytest.param(1, ["ours result", "ours", "result"], id="repeated"),
        pytest.param(1, ["ours", "result", "ours", "result"], id="after a late result"),
        pytest.param(0, ["other", "result ours", "result"], id="after another call"),
        pytest.param(0, ["other result", "rewritten", "result"], id="rewritten"),
        pytest.param(0, ["ours result"], id="decided at once"),
    ],
)
def test_a_call_has_gone_ahead_only_with_its_own_result(
    tmp_path, monkeypatch, asked_before, writes
):
    monkeypatch.setattr(other_hooks, "_TRANSCRIPT_LAG_S", -1)
    transcript, lines, seen = tmp_path / "projects/p/s.jsonl", [], []
    transcript.parent.mkdir(parents=True)
    invocation = SimpleNamespace(claude_home=tmp_path, session_id="s", transcript_from=0)
    claude = identity.identify(os.getpid())
    asked = other_hooks.AskedCall(invocation, claude, CALL, False, [CALL] * asked_before)
    for write in writes:
        for word in write.split():
            block = {"id": str(len(lines)), "name": "Write", "input": {"file_path": word}}
            block |= {"type": "tool_use"}
            if word == "result":
                block = {"type": "tool_result", "tool_use_id": str(len(lines) - 1)}
            lines.append(json.dumps({"message": {"content": [block]}}) + "\n")
        transcript.write_text("".join(lines))
        seen.append(asked.has_gone_ahead())
    assert seen == [False] * (len(writes) - 1) + [True]
