"""Run the main job in a temporary project, showing each command and its output.

Offline by default: the real `claude` binary talks to a scripted API on loopback. With --live it is
your own `claude` on your own account, which is billed for nine short turns.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import bootstrap

CODE = """\
def login(user, password, db):
    row = db.execute(f"SELECT password FROM users WHERE name = '{user}'").fetchone()
    return row[0] == password
"""
CONVERSATION = {
    "Review login.py in two sentences.": "login.py:2 builds SQL from user input. fix_required.",
    "What else is wrong?": "login.py:3 compares passwords in clear text.",
    "Can it crash?": "Yes: login.py:3 fails on an unknown user, since row is None.",
    "Which finding is the worst?": "The SQL injection at login.py:2.",
    "How would you fix that one?": "Pass the name as a query parameter.",
    "Which test would catch it?": "Log in as the user ' OR '1'='1 and expect a refusal.",
    "Give your verdict in one line.": "fix_required: three findings are open.",
    "Which findings are still open?": "From my predecessor's digest: login.py:2, and two at :3.",
}
DIGEST = """\
Open: login.py:2 SQL injection (the worst; use a query parameter)
Open: login.py:3 passwords compared in clear text
Open: login.py:3 crashes on an unknown user
Assessment: fix_required"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--live", action="store_true", help="use your own claude and account")
    live = parser.parse_args().live
    bootstrap.enter_venv()
    with tempfile.TemporaryDirectory(prefix="demo", dir="/tmp") as folder:
        project = Path(folder, "project")
        project.mkdir()
        (project / "login.py").write_text(CODE)
        if live:
            tour(project, os.environ)
        else:
            offline(project, Path(folder, "home"))


def offline(project: Path, home: Path) -> None:
    from bridge.testing import Reply, Request, ScriptedAPI, sandbox_env

    def critic(request: Request) -> Reply:
        answer = next((a for q, a in CONVERSATION.items() if q in request.prompt), DIGEST)
        return Reply(answer, cache_creation_input_tokens=9_000, output_tokens=400)

    with ScriptedAPI(critic) as api:
        tour(project, sandbox_env(api, home) | {"CLAUDE_CODE_EFFORT_LEVEL": "medium"})
    efforts = ", ".join(sorted({str(request.effort) for request in api.requests}))
    sessions = len({request.session_id for request in api.requests})
    could_write = sum("Write" in request.tools for request in api.requests)
    print(
        f"\n# The API received {len(api.requests)} requests in {sessions} sessions, at effort "
        f"{efforts}\n# (the environment said medium). {could_write} of them offered the Write tool."
    )


def tour(project: Path, env: Mapping[str, str]) -> None:
    program = [str(bootstrap.VENV / "bin" / "phanes-bridge"), "--project", str(project)]

    def run(*args: str) -> None:
        print(f"\n$ phanes-bridge {shlex.join(args)}", flush=True)
        if code := subprocess.run([*program, *args], cwd=project, env=env).returncode:
            sys.exit(code)

    first, *resumes, last = CONVERSATION
    try:
        print("# A critic at high effort, which may not edit.")
        run("ask", "critic", first, "--effort", "high", "--", "--disallowedTools", "Edit", "Write")
        print("\n# Six resumes. Each is launched with all of that again.")
        for prompt in resumes:
            run("ask", "critic", prompt)
        print("\n# That generation has retired, and left a digest.")
        run("digest", "critic")
        print("\n# The next turn runs on its successor, which starts from the digest.")
        run("ask", "critic", last)
        run("status")
        run("usage", "critic")
    finally:
        subprocess.run([*program, "close", "--all", "--force"], env=env, capture_output=True)


if __name__ == "__main__":
    main()
