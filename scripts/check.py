"""Install what the checks need, then run them all. Arguments go to pytest.

With `--fast`, the linters run, and the tests that start no `claude` and no runner, except those
marked `long`: stories of many git steps, and runs on large or many random inputs.
With `--all`, the contract suite also runs on the older supported releases of Claude Code.
With `--claude PATH`, only the contract suite runs, on that binary.
"""

from __future__ import annotations  # An old Python must get as far as the message that says so.

import argparse
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import bootstrap

LINTERS = [
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    ["mypy"],
    # With one cache for both platforms, each run would discard the other's.
    ["mypy", "--platform", "darwin", "--cache-dir", ".mypy_cache/darwin", "bridge/system"],
    ["lint-imports", "--no-logo"],
]
PYTEST = ["pytest", "--quiet", "--numprocesses", "3", "--dist", "worksteal"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--fast", action="store_true")
    only.add_argument("--all", action="store_true")
    only.add_argument("--claude", metavar="PATH", type=os.path.abspath)
    options, for_pytest = parser.parse_known_args()
    if options.claude and not shutil.which(options.claude):
        parser.error(f"{options.claude} is not an executable file")
    bootstrap.enter_venv()
    if options.claude:
        selection = ["-m", "contract", f"--claude={options.claude}"]
    elif options.fast:
        selection = ["-m", "fast"]
    elif options.all:
        bootstrap.install_older_claudes()
        selection = ["--older-claudes"]
    else:
        selection = []
    tests = [*PYTEST, *selection, *for_pytest]
    # The linters run beside the tests, and their output is kept until the tests have ended.
    with ThreadPoolExecutor(1) as pool:
        linters = pool.map(partial(run, output=subprocess.PIPE), [] if options.claude else LINTERS)
        print("$", *tests, flush=True)
        done = [run(tests)]
        for linter in linters:
            print("$", *linter.args, f"\n{linter.stdout}", end="", flush=True)
            done.append(linter)
    if failed := [one.args[0] for one in done if one.returncode]:
        print("Failed:", ", ".join(failed), file=sys.stderr)
    return 1 if failed else 0


def run(command: list[str], output: int | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        executable=bootstrap.VENV / "bin" / command[0],
        cwd=bootstrap.ROOT,
        stdout=output,
        stderr=output and subprocess.STDOUT,
        text=True,
    )


if __name__ == "__main__":
    sys.exit(main())
