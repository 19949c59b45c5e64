"""The command line that runs one of our modules in a new interpreter."""

import os
import sys
from importlib.util import find_spec

# The packages that a runner, a hook and a supervised shell command import.
_PACKAGES = ("bridge", "psutil", "orjson")


def python_command(code: str, isolated: bool) -> list[str]:
    """Return the command that runs `code` with the same packages that this process has.

    Their folders are written into the command, so it works without our PYTHONPATH. Use `isolated`
    for a process that runs in a worker's folder or environment, so that nothing there can replace
    our code.
    """
    folders = list(dict.fromkeys(map(_folder_of, _PACKAGES)))
    set_path = f"import sys; sys.path[:0] = [p for p in {folders!r} if p not in sys.path]"
    return [sys.executable, "-I" if isolated else "-P", "-c", f"{set_path}; {code}"]


def _folder_of(package: str) -> str:
    spec = find_spec(package)
    assert spec
    assert spec.origin
    return os.path.dirname(os.path.dirname(os.path.abspath(spec.origin)))
