"""Task files for tests, and a scripted worker that does what their prompts say.

A line `$ COMMAND` of a prompt is what the worker first runs. `fix$ COMMAND` is what it runs when a
failure comes back, and `say: TEXT` is its first answer.
"""

import json
import re

from bridge.testing import Reply
from tests.support.scripted_model import Shell

CHECK = 'echo ran >> "$HOME/runs"; ! test -e broken && ! { test -e one && test -e two; }'
"""Fails for the file `broken`, and for the files `one` and `two` together."""


def make_repository(workspace, **files):
    workspace.env |= {"GIT_AUTHOR_NAME": "The user", "GIT_COMMITTER_NAME": "The user"}
    workspace.env["EMAIL"] = "user@example.invalid"
    workspace.repository(**{".gitignore": "*.toml\n*.local\n", "shared": "first\n"} | files)


def write_tasks(workspace, tasks, **top):
    """Write `night.toml`. Each task is its prompt, or a dict of its keys."""

    def lines(keys):
        return [f"{key} = {json.dumps(value)}" for key, value in keys.items() if value is not None]

    text = lines({"check": CHECK} | top)
    for name, task in tasks.items():
        text += [
            "[[task]]",
            *lines({"name": name} | ({"prompt": task} if isinstance(task, str) else task)),
        ]
    return workspace.write("night.toml", "\n".join(text))


def orders(request):
    """Return the command that the request calls for, if any, and the answer to give."""
    is_first = re.search(r"(?m)^(\$|say:) ", request.prompt)
    pattern, text = (r"\$", request.prompt) if is_first else (r"fix\$", request.history)
    command = re.findall(rf"(?m)^{pattern} (.*)$", text)
    replies = sum(message["role"] == "assistant" for message in request.body["messages"])
    is_first_answer = is_first or (request.after_tool and replies == 1)
    answer = is_first_answer and re.findall(r"(?m)^say: (.*)$", request.history)
    return command[-1] if command else None, answer[-1] if answer else "Done."


def in_process_worker(request):
    command, answer = orders(request)
    return Shell(command, then=answer) if command else answer


def real_worker(request):
    command, answer = orders(request)
    return Reply.bash(command) if command and not request.after_tool else answer


def run(workspace, *args, code=0, **options):
    """Run the file. The result's `states` has each task's state, or else its error's code."""
    result = workspace.json("run", "night.toml", *args, code=code, **options)
    return result | {"states": states(result)}


def states(result):
    return {
        task["name"]: task["error"]["code"] if task["state"] == "failed" else task["state"]
        for task in result.get("tasks", ())
    }


def subjects(workspace, branch="bridge/night"):
    """The subjects of the branch's commits after the first, the oldest first."""
    return workspace.git("log", "--reverse", "--format=%s", branch).splitlines()[1:]


def files_on(workspace, commit="bridge/night"):
    return set(workspace.git("ls-tree", "-r", "--name-only", commit).splitlines()) - {".gitignore"}
