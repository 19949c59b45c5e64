"""The start of every fake `claude`. A test's own lines follow it, and use these names."""

import json
import os
import sys
import time

argv = sys.argv[1:]
resumed = "--resume" in argv
# After a move, a session is named by the path of its transcript.
session = argv[argv.index("--resume" if resumed else "--session-id") + 1]
session = os.path.basename(session).removesuffix(".jsonl")
prompt = sys.stdin.read()
home = os.environ["HOME"]
transcript = f"{home}/.claude/projects/p/{session}.jsonl"


def append(path, *entries):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.write(fd, "".join(json.dumps(entry) + "\n" for entry in entries).encode())
    os.close(fd)


def result(text="ok", **keys):
    usage = {"input_tokens": 10, "output_tokens": 20}
    by_model = {"fake": {"inputTokens": 10, "outputTokens": 20, "contextWindow": 200_000}}
    whole = {"type": "result", "subtype": "success", "is_error": False, "num_turns": 1}
    whole |= {"result": text, "session_id": session, "total_cost_usd": 0.01}
    print(json.dumps(whole | {"usage": usage, "modelUsage": by_model} | keys), flush=True)


def repeat(times):
    for number in map(str, range(times)):
        call = {"type": "tool_use", "id": number, "name": "Bash", "input": {"command": "make"}}
        outcome = {"type": "tool_result", "tool_use_id": number, "content": "no"}
        append(transcript, {"type": "assistant", "message": {"id": number, "content": [call]}})
        append(transcript, {"type": "user", "message": {"content": [outcome]}})


def hang():
    time.sleep(600)


append(f"{home}/calls.jsonl", {"argv": argv, "prompt": prompt, "session": session})
