"""The real `claude` as an orchestrator, with no permission but the rule that `init` prints."""

import json
import re
import subprocess
import uuid
from typing import NamedTuple

from bridge.testing import Reply
from tests.support.workspace import PATIENCE_S


class Seen(NamedTuple):
    """What the orchestrator's model gets back from one tool call."""

    text: str
    code: int


def commands_in(page):
    """The commands of a page's `sh` blocks, each with its here-document."""
    shell = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```$", page))
    return re.findall(r"(?m)^.*<<'EOF'\n(?s:.*?)^EOF$|^.+", shell)


def orchestrate(bridge, api, conduct, worker):
    """Run one session. `conduct` is a generator that yields each call and is sent its `Seen`.

    A call is a shell command or a `Reply`. `worker` answers the requests of every other session.
    """
    session, failures, finished = str(uuid.uuid4()), [], []

    def script(request):
        if request.session_id != session:
            return worker(request)
        try:
            call = conduct.send(_seen(request) if request.after_tool else None)
        except StopIteration:
            finished.append(True)
            return "Finished."
        except Exception as failure:  # the test's own thread raises it
            failures.append(failure)
            return "Failed."
        return call if isinstance(call, Reply) else Reply.bash(call)

    api.script = script
    settings = bridge.run("init").stdout.splitlines()[-1].strip()
    flags = ["--session-id", session, "--permission-mode", "default", "--settings", settings]
    printed = subprocess.run(
        [bridge.env["PHANES_BRIDGE_CLAUDE"], "-p", "Do the work", "--output-format=json", *flags],
        env=bridge.env,
        cwd=bridge.root,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=4 * PATIENCE_S,
    ).stdout
    if failures:
        raise failures[0]
    assert (json.loads(printed)["permission_denials"], finished) == ([], [True])


def _seen(request):
    contents = [message["content"] for message in request.body["messages"]]
    blocks = [block for content in contents if isinstance(content, list) for block in content]
    result = [block for block in blocks if block["type"] == "tool_result"][-1]
    text = result["content"]
    text = text if isinstance(text, str) else "".join(part["text"] for part in text)
    if exited := re.match(r"Exit code (\d+)", text):
        return Seen(text, int(exited[1]))
    return Seen(text, -1 if result.get("is_error") else 0)
