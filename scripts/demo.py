"""Run the main job in a temporary project, showing each command and its output.

Offline by default: the real `claude` binary talks to a scripted API on loopback. With --live it is
your own `claude` on your own account, which is billed for about twenty short turns.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import bootstrap

CODE = """\
def login(user, password, db):
    row = db.execute(f"SELECT password FROM users WHERE name = '{user}'").fetchone()
    return row[0] == password
"""
RULE = "Never suggest a new library."
CONVERSATION = {
    f"Review login.py. {RULE}": "login.py:2 builds SQL from user input. fix_required.",
    "What else is wrong?": "login.py:3 compares passwords in clear text.",
    "Can it crash?": "Yes: login.py:3 fails on an unknown user, since row is None.",
    "Which finding is the worst?": "The SQL injection at login.py:2.",
    "How would you fix that one?": "Pass the name as a query parameter.",
    "Which test would catch it?": "Log in as the user ' OR '1'='1 and expect a refusal.",
    "Give me two options for the passwords.": "1. hashlib.scrypt. 2. hashlib.pbkdf2_hmac.",
    "Go with option 2. How?": "Store a salted pbkdf2_hmac. It needs no new library, as you asked.",
}
DIGEST = """\
Open: login.py:2 SQL injection (the worst; use a query parameter)
Open: login.py:3 passwords compared in clear text
Open: login.py:3 crashes on an unknown user
Assessment: fix_required"""
TEST = "Run `sh test.sh`, and say how it went."
FIXES = {
    "sql": "In login.py, pass the name as a query parameter.",
    "crash": "In login.py, return False for an unknown user.",
}
WITH_PARAMETER = CODE.replace('f"', '"').replace("'{user}'\"", '?", [user]')
WITH_GUARD = CODE.replace("return ", "return bool(row) and ")
WITH_BOTH = WITH_PARAMETER.replace("return ", "return bool(row) and ")
YEAR = "Make year() in dates.py accept a date with spaces around it."
DATES = "def year(date):\n    return int(date[:4])\n"
DATE_TESTS = """\
from dates import year


def test_spaces_around_a_date():
    assert year(" 2031-05-17 ") == 2031
"""
MONTH = "Add month(date) in month.py."
DAY = "Add day(date) in day.py."
DESCRIBE = "Describe month.py and day.py in README.md."
TASKS = """\
check = {check}
permission_mode = "acceptEdits"

[[task]]
name = "month"
prompt = "{month}"

[[task]]
name = "day"
prompt = "{day}"

[[task]]
name = "readme"
prompt = "{describe}"
after = ["month", "day"]
"""
NEW_REPOSITORY = (
    *("init --quiet", "config user.name demo", "config user.email demo@localhost"),
    *("add --all", "commit --quiet --message Start"),
)
PYTEST = shlex.join([str(bootstrap.VENV / "bin" / "pytest"), "-q"])


class Shell:
    """Shows each command, and runs it in the project."""

    def __init__(self, project: Path, env: Mapping[str, str]) -> None:
        self._program = [str(bootstrap.VENV / "bin" / "phanes-bridge")]
        self.project, self._env = project, env

    def __call__(self, *args: str, may_exit: int = 0) -> int:
        print(f"\n$ phanes-bridge {shlex.join(args)}", flush=True)
        code = self._run(args, quiet=False)
        if code not in (0, may_exit):
            sys.exit(code)
        return code

    def other(self, *command: str) -> None:
        """Show and run a command that is not the bridge's."""
        print(f"\n$ {shlex.join(command)}", flush=True)
        subprocess.run(command, cwd=self.project, env=self._env, check=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._run(["close", "--all", "--force"], quiet=True)

    def _run(self, args: Sequence[str], quiet: bool) -> int:
        command, no_keys = [*self._program, *args], subprocess.DEVNULL
        return subprocess.run(
            command, cwd=self.project, env=self._env, stdin=no_keys, capture_output=quiet
        ).returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--live", action="store_true", help="use your own claude and account")
    live = parser.parse_args().live
    bootstrap.enter_venv()
    with tempfile.TemporaryDirectory(prefix="demo", dir="/tmp") as folder:
        project = Path(folder, "project")
        project.mkdir()
        (project / "login.py").write_text(CODE)
        (project / "test.sh").write_text("echo 3 passed\n")
        (project / "dates.py").write_text(DATES)
        (project / "test_dates.py").write_text(DATE_TESTS)
        (project / ".gitignore").write_text("__pycache__/\n")
        for args in NEW_REPOSITORY:
            git = ["git", *args.split()]
            subprocess.run(git, cwd=project, env={"PATH": os.environ["PATH"]}, check=True)
        if live:
            env = os.environ | {"PHANES_BRIDGE_PROJECT": str(project)}
            review(Shell(project, env))
            build(Shell(project, env))
            check(Shell(project, env))
            tasks(Shell(project, env))
        else:
            offline(project, Path(folder, "home"))


def offline(project: Path, home: Path) -> None:
    from bridge.testing import Reply, Request, ScriptedAPI, sandbox_env

    def critic(request: Request) -> Reply:
        # A successor's prompt quotes the earlier questions, so look for the latest one first.
        asked = (a for q, a in reversed(CONVERSATION.items()) if q in request.prompt)
        answer = next(asked, DIGEST)
        return Reply(answer, cache_creation_input_tokens=9_000, output_tokens=400)

    def rewrite(code: str, file: str = "login.py", answer: str = "") -> list[Reply]:
        read = Reply(tool="Read", tool_input={"file_path": file})
        write = Reply(tool="Write", tool_input={"file_path": file, "content": code})
        return [read, write, Reply(answer or f"I have changed {file}.")]

    wrong, right = (DATES.replace("date[", f"date.{how}()[") for how in ("rstrip", "strip"))

    steps = {
        TEST: [Reply.bash("sh test.sh"), Reply("All 3 tests pass.")],
        FIXES["sql"]: rewrite(WITH_PARAMETER),
        FIXES["crash"]: rewrite(WITH_GUARD) + rewrite(WITH_BOTH),
        YEAR: rewrite(wrong, "dates.py", "Done. All tests pass.")
        + rewrite(right, "dates.py", "I was wrong: a leading space still broke it. That is fixed."),
        MONTH: rewrite("def month(date):\n    return int(date[5:7])\n", "month.py")[1:],
        DAY: rewrite("def day(date):\n    return int(date[8:10])\n", "day.py")[1:],
        DESCRIBE: rewrite("month() and day() read a date such as 2031-05-17.\n", "README.md")[1:],
    }

    def builder(request: Request) -> Reply:
        return next(left for task, left in steps.items() if task in request.history).pop(0)

    with ScriptedAPI(critic) as api:
        review(Shell(project, sandbox_env(api, home) | {"CLAUDE_CODE_EFFORT_LEVEL": "medium"}))
    efforts = ", ".join(sorted({str(request.effort) for request in api.requests}))
    sessions = len({request.session_id for request in api.requests})
    could_write = sum("Write" in request.tools for request in api.requests)
    print(
        f"\n# The API received {len(api.requests)} requests in {sessions} sessions, at effort "
        f"{efforts}\n# (the environment said medium). {could_write} of them offered the Write tool."
    )
    print("# The first request of generation 2 held, word for word:")
    for tag in ("earlier_request", "last_answer"):
        quoted = api.requests[-1].prompt.partition(f"<{tag}>\n")[2].partition("\n")[0]
        print(f"#   <{tag}> {quoted}")
    with ScriptedAPI(builder) as api:
        build(Shell(project, sandbox_env(api, home)))
        check(Shell(project, sandbox_env(api, home)))
        tasks(Shell(project, sandbox_env(api, home)))


def review(run: Shell) -> None:
    first, *resumes, last = CONVERSATION
    with run:
        print("# A critic at high effort, which may not edit.")
        run("ask", "critic", first, "--effort", "high", "--", "--disallowedTools", "Edit", "Write")
        print("\n# Six resumes. Each is launched with all of that again.")
        for prompt in resumes:
            run("ask", "critic", prompt)
        print("\n# That generation has retired, and left a digest.")
        run("digest", "critic")
        print("\n# The next turn runs on its successor, which also gets the rule and the options.")
        run("ask", "critic", last)
        run("status")
        run("usage", "critic")


def build(run: Shell) -> None:
    with run:
        print("\n# A tester needs a command that nobody has allowed, so it asks.")
        if run("ask", "tester", TEST, "--approvals", may_exit=6):
            run("approve", "tester", "1", "--wait", may_exit=6)
        print("\n# Two builders change one file at once, each in a worktree of its own.")
        for name, fix in FIXES.items():
            run("spawn", name, fix, "--worktree", "--permission-mode", "acceptEdits")
        run("wait", *FIXES)
        run("diff", "sql")
        run("merge", "sql", "--close")
        print("\n# The second conflicts. Nothing changes until its worker has resolved that.")
        if run("merge", "crash", "--close", may_exit=4):
            run("merge", "crash", "--resolve", "--wait")
            run("merge", "crash", "--close")
        run("history")


def check(run: Shell) -> None:
    with run:
        print("\n# The bridge runs the tests itself. If the builder is wrong, it is sent back.")
        run(
            "ask",
            "dates",
            YEAR,
            "--worktree",
            "--permission-mode",
            "acceptEdits",
            "--check",
            PYTEST,
        )
        run("logs", "dates")
        run("merge", "dates", "--close")


def tasks(run: Shell) -> None:
    text = TASKS.format(check=json.dumps(PYTEST), month=MONTH, day=DAY, describe=DESCRIBE)
    (run.project / "night.toml").write_text(text)
    with run:
        print("\n# A file of tasks becomes a branch, every commit of which has passed the tests.")
        run.other("git", "commit", "--all", "--quiet", "--message", "Fix the login and the year")
        run.other("cat", "night.toml")
        run("run", "night.toml")
        run.other("cat", "reports/bridge/night.md")
        run.other("git", "--no-pager", "log", "--oneline", "--stat", "HEAD..bridge/night")


if __name__ == "__main__":
    main()
