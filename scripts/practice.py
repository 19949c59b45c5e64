"""Open a shell in a practice project, where the workers need no account. See docs/tutorial.md.

The workers are the real `claude` binary. Only the model is replaced, by a script on loopback that
knows the prompts of the README, the tutorial and `--help`. Leaving the shell deletes the project.
"""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import bootstrap

if TYPE_CHECKING:
    from bridge.testing.server import Script

DATES = "def year(date):\n    return int(date[:4])\n"
TESTS = """\
from dates import year


def test_iso_date():
    assert year("2031-05-17") == 2031
"""
TASKS = """\
check = "pytest -q"
permission_mode = "acceptEdits"

[[task]]
name = "leap"
prompt = "Add is_leap(year) in leap.py"

[[task]]
name = "docs"
prompt = "Describe leap.py in README.md"
after = ["leap"]
"""
FILES = {
    "dates.py": DATES,
    "tests/test_dates.py": TESTS,
    "pytest.ini": "[pytest]\npythonpath = .\n",
    "tasks.toml": TASKS,
    ".gitignore": "__pycache__/\n",
}
HASTY_FIX = "def year(date):\n    return int(date[-4:])\n"
GOOD_FIX = 'def year(date):\n    return int(date[-4:] if "." in date else date[:4])\n'
LEAP = "def is_leap(year):\n    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)\n"
README = "`leap.is_leap(year)` says whether a year has 366 days.\n"
GIT_CONFIG = """\
[user]
name = Practice
email = practice@example.invalid
[init]
defaultBranch = main
[core]
pager = cat
"""


def scripted_model() -> Script:
    """Return a model that answers each known prompt with a fixed series of replies."""
    from bridge.testing import Reply, Request

    def write(file: str, content: str) -> Reply:
        return Reply(tool="Write", tool_input={"file_path": file, "content": content})

    read = Reply(tool="Read", tool_input={"file_path": "dates.py"})
    known: dict[str, list[Reply | str]] = {
        "Review dates.py": [read, "dates.py:2 crashes on a date such as 17.05.2031."],
        "Is that bug tested?": ["No. tests/test_dates.py tries only an ISO date."],
        "Write the handoff digest": ["Open: dates.py:2 crashes on 17.05.2031, and has no test."],
        "How would you fix it?": ["If the date has dots, take its last four characters."],
        "Fix the bug in dates.py": [read, write("dates.py", HASTY_FIX), "Fixed. All tests pass."],
        "Your work is not done yet": [
            write("dates.py", GOOD_FIX),
            "I broke ISO dates. Now both work.",
        ],
        "Add is_leap": [write("leap.py", LEAP), "I have added is_leap."],
        "Describe leap.py": [write("README.md", README), "README.md now describes it."],
    }
    unknown: list[Reply | str] = ["I am a script, and know only the prompts of docs/tutorial.md."]
    replies_left: dict[str, list[Reply | str]] = {}

    def answer(request: Request) -> Reply | str:
        if not request.after_tool:
            # A successor's prompt quotes the earlier prompts, and ends with the new one.
            prompt = request.prompt.rpartition("Your task follows.")[2]
            replies = next((known[words] for words in known if words in prompt), unknown)
            replies_left[request.session_id] = list(replies)
        return (replies_left[request.session_id] or ["Done."]).pop(0)

    return answer


def make_project(project: Path, env: dict[str, str]) -> None:
    Path(env["HOME"], ".gitconfig").write_text(GIT_CONFIG)
    for name, content in FILES.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(content)
    for step in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message", "Start"]):
        subprocess.run(["git", *step], cwd=project, env=env, check=True)


def main() -> None:
    if sys.argv[1:]:
        sys.exit(__doc__)
    git = shutil.which("git") or sys.exit("The practice project needs git.")
    bootstrap.enter_venv()
    from bridge.testing import ScriptedAPI, sandbox_env

    for ending in (signal.SIGHUP, signal.SIGTERM):  # clean up when the terminal is closed, too
        signal.signal(ending, lambda *_: sys.exit(1))
    with (
        tempfile.TemporaryDirectory(prefix="practice", dir="/tmp") as folder,
        ScriptedAPI(scripted_model()) as api,
    ):
        project, env = Path(folder, "project"), sandbox_env(api, Path(folder, "home"))
        env["PATH"] = env["PATH"].replace(os.defpath, f"{Path(git).parent}:{os.defpath}")
        env |= {"PS1": "(practice) $ ", "TERM": os.environ.get("TERM", "dumb")}
        env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # .venv has the plugins of our own tests
        make_project(project, env)
        print(f"You are in {project}, with a scripted model. `exit` deletes it.", flush=True)
        try:
            subprocess.run(["bash", "--norc"], cwd=project, env=env)
        finally:
            stop = ["phanes-bridge", "stop", "--all", "--project", str(project)]
            subprocess.run(stop, env=env, stdin=subprocess.DEVNULL, capture_output=True)


if __name__ == "__main__":
    main()
