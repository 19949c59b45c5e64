"""Starting a runner."""

from collections.abc import Mapping
from pathlib import Path

from bridge.callers.caller import Caller
from bridge.claude.config.read_file import read_object
from bridge.claude.config.search_paths import Scope, managed_paths, settings_paths
from bridge.claude.config.settings_files import claude_home
from bridge.claude.transcript.entries import field
from bridge.model.codes import ErrorCode
from bridge.model.errors import Refused
from bridge.model.hints import PROGRAM
from bridge.runner.liveness import needs_runner
from bridge.store.config import MARKER_VARIABLE
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Handle
from bridge.system import detach, identity

_SANDBOX_VARIABLE = "SANDBOX_RUNTIME"
_STAND_ALONE = (
    "the command must stand alone, with no pipe, redirection or other command; "
    "give a prompt's file with -f"
)


def refuse_sandbox(env: Mapping[str, str]) -> None:
    """Refuse to run in Claude Code's Bash sandbox, which would confine or end the worker.

    A sandbox that also contains the calling `claude` is accepted, because it lasts as long as that
    does.
    """
    if not env.get(_SANDBOX_VARIABLE) or _is_sandboxed_ancestor(env.get("CLAUDE_PID", "")):
        return
    if _is_exempt(env):
        hint = f"your settings exempt {PROGRAM}, but {_STAND_ALONE}"
    else:
        setting = '{"sandbox": {"excludedCommands": ["phanes-bridge:*"]}}'
        hint = f"exempt it in .claude/settings.json: {setting}"
    message = "this command runs in Claude Code's Bash sandbox, where a worker would die with it"
    raise Refused(ErrorCode.SANDBOXED, message, hint)


def _is_sandboxed_ancestor(pid: str) -> bool:
    """Linux hides a `claude` that is outside the sandbox. On macOS only its environment tells."""
    process = pid.isdecimal() and identity.is_ancestor(int(pid)) and identity.identify(int(pid))
    return bool(process and identity.environment_of(process).get(_SANDBOX_VARIABLE))


def _is_exempt(env: Mapping[str, str]) -> bool:
    """True if a settings file here, or in a folder above, takes the bridge out of the sandbox."""
    scopes = [Scope(str(one), claude_home(env)) for one in (Path.cwd(), *Path.cwd().parents)]
    paths = {path for scope in scopes for path in settings_paths(scope)}
    return any(
        str(command).startswith(PROGRAM)
        for path in (*paths, *managed_paths(scopes[0]))
        for command in field(read_object(path), list, "sandbox", "excludedCommands")
    )


def start_runner(ledger: Ledger, handle: Handle, env: Mapping[str, str]) -> None:
    """Start a runner for the handle.

    A second one is harmless: it finds the lock held, and exits.
    """
    refuse_sandbox(env)
    log = HandleFiles(ledger.project, handle).runner_log
    args = [ledger.project.root, str(handle.id)]
    detach.exec_detached("bridge.runner", args, {**env, MARKER_VARIABLE: "runner"}, log)


def ensure_runner(caller: Caller, ledger: Ledger, handle: Handle) -> None:
    if needs_runner(ledger, handle.id):
        start_runner(ledger, handle, caller.env)
