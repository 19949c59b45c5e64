"""Install what the checks need, then run them all. Arguments go to pytest."""

import subprocess
import sys

import bootstrap

CHECKS = [
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    ["mypy"],
    ["mypy", "--platform", "darwin", "bridge/system"],
    ["lint-imports"],
    ["pytest", "--quiet", "--numprocesses", "3", *sys.argv[1:]],
]


def main() -> int:
    bootstrap.enter_venv()
    bootstrap.install_old_claude()
    bootstrap.unpack_releases()
    failed = []
    for tool, *args in CHECKS:
        print("$", tool, *args, flush=True)
        if subprocess.run([bootstrap.VENV / "bin" / tool, *args], cwd=bootstrap.ROOT).returncode:
            failed.append(tool)
    if failed:
        print("Failed:", ", ".join(failed), file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
