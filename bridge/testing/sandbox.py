"""Finds a real `claude` binary, and isolates it from your login and your Claude Code state."""

from __future__ import annotations

import importlib.util
import os
import sysconfig
from pathlib import Path

from bridge.testing.server import ScriptedAPI


def bundled_claude() -> Path:
    """Return the path of the `claude` binary in the installed `claude-agent-sdk` package."""
    spec = importlib.util.find_spec("claude_agent_sdk")
    if spec and spec.origin and (path := Path(spec.origin).parent / "_bundled/claude").exists():
        return path
    raise FileNotFoundError("no bundled claude binary: run `pip install claude-agent-sdk`")


def sandbox_env(api: ScriptedAPI, home: Path, claude: Path | None = None) -> dict[str, str]:
    """Return a fresh environment in which the bridge runs `claude` against `api`.

    `claude` keeps its state and its sockets in `home`, so give it a short path.
    """
    home.mkdir(parents=True, exist_ok=True)
    folders = ("HOME", "TMPDIR", "CLAUDE_CODE_TMPDIR", "XDG_RUNTIME_DIR")
    return dict.fromkeys(folders, str(home.absolute())) | {
        "PATH": sysconfig.get_path("scripts") + os.pathsep + os.defpath,
        "LANG": "C.UTF-8",
        "ANTHROPIC_BASE_URL": api.url,
        "ANTHROPIC_API_KEY": "sk-scripted-api-takes-any-key",
        # Without this, an API address or key in the project's settings would win.
        "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "PHANES_BRIDGE_CLAUDE": str(claude or bundled_claude()),
    }
