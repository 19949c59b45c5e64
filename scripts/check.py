"""Install what the checks need, then run them all. Arguments go to pytest.

With `--fast`, the linters run, and the tests that start no `claude` and no runner.
With `--all`, the contract suite runs on the older supported releases of Claude Code too.
With `--claude PATH`, only the contract suite runs, on that binary.
"""

import argparse
import os
import shutil
import subprocess
import sys

import bootstrap

CHECKS = [
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    ["mypy"],
    # With one cache for both platforms, each run would discard the other's.
    ["mypy", "--platform", "darwin", "--cache-dir", ".mypy_cache/darwin", "bridge/system"],
    ["lint-imports"],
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
        checks = [[*PYTEST, "-m", "contract", f"--claude={options.claude}", *for_pytest]]
    elif options.fast:
        checks = [*CHECKS, [*PYTEST, "-m", "fast", *for_pytest]]
    elif options.all:
        bootstrap.install_older_claudes()
        checks = [*CHECKS, [*PYTEST, "--older-claudes", *for_pytest]]
    else:
        checks = [*CHECKS, [*PYTEST, *for_pytest]]
    failed = []
    for tool, *args in checks:
        print("$", tool, *args, flush=True)
        if subprocess.run([bootstrap.VENV / "bin" / tool, *args], cwd=bootstrap.ROOT).returncode:
            failed.append(tool)
    if failed:
        print("Failed:", ", ".join(failed), file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
