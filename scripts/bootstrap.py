"""Sets up what the other scripts need: a virtual environment and the real `claude` binaries."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
OLDER_SDKS = {"2.1.294": "0.2.165", "2.1.220": "0.2.128"}  # by the Claude Code that each carries


def enter_venv() -> None:
    """Run the calling script again inside `.venv`, which is created and filled first if needed."""
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs on whatever Python the user has
        sys.exit("phanes-bridge needs Python 3.11 or newer")
    # Without its compiled files, each start of Python would compile all that it imports.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    python, stamp = VENV / "bin" / "python", VENV / "installed-from"
    wanted = f"{ROOT}\n{(ROOT / 'pyproject.toml').read_text()}"
    if not (python.exists() and stamp.exists() and stamp.read_text() == wanted):
        print(f"Installing into {VENV.name} (once) ...", file=sys.stderr, flush=True)
        if Path(sys.prefix) != VENV:
            venv.create(VENV, with_pip=True, symlinks=True)
        # Python compiles a module when it is first imported, and most of these never are.
        _pip("--no-compile", "--editable", f"{ROOT}[dev]")
        stamp.write_text(wanted)
    elif Path(sys.prefix) == VENV:
        return
    os.execv(python, [str(python), *sys.argv])


def older_claude(version: str) -> Path:
    return _sdk_folder(version) / "claude_agent_sdk" / "_bundled" / "claude"


def install_older_claudes() -> None:
    for version, sdk in OLDER_SDKS.items():
        if not older_claude(version).exists():
            target = str(_sdk_folder(version))
            _pip("--no-deps", "--upgrade", "--target", target, f"claude-agent-sdk=={sdk}")


def _sdk_folder(version: str) -> Path:
    return VENV / f"claude-{version}"


def _pip(*args: str) -> None:
    command = [str(VENV / "bin" / "python"), "-m", "pip", "install", "--quiet", *args]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}pip could not install {args[-1]}")
