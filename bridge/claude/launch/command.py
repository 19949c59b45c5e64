"""Builds the command line, environment and standard input of one `claude` process."""

import os
import shutil
from collections.abc import Mapping

from bridge.claude.config.settings_files import EFFORT_VARIABLE, HISTORY_VARIABLE
from bridge.claude.launch.flags import RULE_FLAGS
from bridge.claude.launch.rule_syntax import fits_a_list
from bridge.model.codes import ErrorCode
from bridge.model.effort import Effort
from bridge.model.errors import InvalidInput
from bridge.model.options import STORED
from bridge.model.profile import Profile
from bridge.util.git_variables import without_repository

# Claude Code's shell tool exports these. They describe the orchestrator, not its workers.
_PARENT_VARIABLES = (
    "CLAUDECODE",
    "CLAUDE_EFFORT",
    "CLAUDE_PID",
    "CLAUDE_CODE_CHILD_NOTES_DIR",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_CODE_RESUME_INTERRUPTED_TURN",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SESSION_KIND",
    "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
)


def find_claude(setting: str, cwd: str, env: Mapping[str, str]) -> str:
    """Return the full path of `claude`. Links aren't resolved, since an update repoints them."""
    name = os.path.expanduser(setting)
    search_path = os.pathsep.join(os.path.join(cwd, folder) for folder in os.get_exec_path(env))
    if found := shutil.which(os.path.join(cwd, name) if os.sep in name else name, path=search_path):
        return os.path.normpath(found)
    where = "is not an executable file" if os.sep in setting else "is not on PATH"
    raise InvalidInput(
        ErrorCode.CLAUDE_NOT_FOUND,
        f"{setting} {where}",
        "install Claude Code, or set PHANES_BRIDGE_CLAUDE to the path of claude",
    )


def command_line(
    profile: Profile,
    session_id: str,
    resume: bool,
    effort: Effort,
    settings_file: str,
    budget: float | None,
) -> list[str]:
    """Return the whole command line. A resume needs all of it, or `claude` forgets the options."""
    session = ["--resume" if resume else "--session-id", session_id]
    own = ["-p", "--output-format", "json", *session, "--effort", effort]
    if budget is not None:
        own += ["--max-budget-usd", f"{budget:.8f}".rstrip("0").rstrip(".")]
    # The profile's flags come last, so that a flag that takes a list can't swallow our words.
    return [profile.claude, *own, "--settings", settings_file, *replayed_flags(profile)]


def replayed_flags(profile: Profile) -> list[str]:
    """Return the flags that pass the profile's options to `claude`, and then the caller's own."""
    words = []
    for name, stored in STORED.items():
        value = getattr(profile, name)
        if stored.claude_flag in RULE_FLAGS:
            value = tuple(filter(fits_a_list, value))
        if stored.claude_flag is None or value is None or value is False or value == ():
            continue
        words.append(stored.claude_flag)
        if value is not True:
            words += value if isinstance(value, tuple) else [str(value)]
    return words + profile.flags


def without_parent(env: Mapping[str, str]) -> dict[str, str]:
    kept = without_repository(env)
    return {name: value for name, value in kept.items() if name not in _PARENT_VARIABLES}


def worker_environment(profile: Profile, effort: Effort, env: Mapping[str, str]) -> dict[str, str]:
    worker = without_parent(env) | {EFFORT_VARIABLE: effort, "PWD": profile.cwd}
    worker.pop(HISTORY_VARIABLE, None)
    worker.pop("CLAUDE_CONFIG_DIR", None)
    return worker | {"CLAUDE_CONFIG_DIR": profile.config_dir} if profile.config_dir else worker


def as_text(prompt: str) -> bytes:
    """Encode a prompt. A newline goes before a leading `/`, so that it doesn't run as a command."""
    return ("\n" + prompt if prompt.lstrip(" \t").startswith("/") else prompt).encode()


def new_session_id() -> str:
    import uuid

    return str(uuid.uuid4())
