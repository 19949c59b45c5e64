"""Finds the programs and scripts that the user's guard hooks need.

A guard is a hook that can block a tool call or a prompt. If it can't start, `claude` goes on as if
it had agreed. Only a plain command is judged here, and the turn's transcript tells of the others.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile

from bridge.claude.config.agent_files import AgentFile, hook_commands
from bridge.claude.config.settings_files import GUARD_EVENTS, Layers
from bridge.claude.transcript.entries import Entry, field

PROJECT_VARIABLE = "CLAUDE_PROJECT_DIR"
STAY_IN_FOLDER = {"env": {"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1"}}
"""Hooks run where the worker's last `cd` led, unless these settings take it back each time."""

_WORD = r"""(?:"[^"\\`]*"|'[^']*'|[^\s"'\\`&|<>()*?\[#])++"""
_VARIABLE = r"\$(?:(\w+)|\{(\w+)(?::-[^}]*)?\})"
_GO_TO_PROJECT = rf"""^cd\s+"?\$\{{?{PROJECT_VARIABLE}\}}?"?\s*&&\s*"""
_OWN_FOLDER = r"\$PWD\b|\$\{PWD\}"
_HANDLES_FAILURE = r"[;\n]|\|\||&$"
_SHELL_WORDS = (
    "! . : { alias builtin case cd command declare echo eval exec exit export false for function "
    "hash if local printf read return set source test time trap true type ulimit umask unset until "
    "while"
)
_INTERPRETER = r"(ba|da|z)?sh|python[\d.]*|node|bun|deno|tsx|ruby|perl|php|uv"
_BEFORE_SCRIPT = r"run|python[\d.]*|-[BIeux]+|--(quiet|script|no-[\w-]+|allow-[\w-]+)"
_SCRIPT = r"(?!-|\w+:).+\.(sh|bash|zsh|py|[cm]?[jt]s|rb|pl|php)[\"']?"


def guards_of(layers: Layers, agent: AgentFile | None) -> tuple[str, ...]:
    """Return each guard's program and script as shell words, without its other arguments."""
    commands = [
        _command(hook)
        for layer in layers
        for event in GUARD_EVENTS
        for group in field(layer, list, "hooks", event)
        for hook in field(group, list, "hooks")
    ]
    commands += [one for event in GUARD_EVENTS if agent for one in hook_commands(agent, event)]
    return tuple(dict.fromkeys(filter(None, map(_start_of, commands))))


def has_relative_path(guards: Sequence[str]) -> bool:
    """True if a guard is found only from the project's folder."""
    for guard in guards:
        program, *script = shlex.split(guard)
        paths = [program, *script] if "/" in program else script
        if any(path[0] not in "/$~" for path in paths):
            return True
    return False


def unusable_files(
    guards: Sequence[str], project: str, env: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """Yield each program or script that a guard needs and can't use, with what is wrong."""
    env = {**env, PROJECT_VARIABLE: project}
    search = os.pathsep.join(os.path.join(project, one) for one in os.get_exec_path(env))
    for words in filter(None, (_expanded(guard, env) for guard in guards)):
        paths = [os.path.join(project, word) for word in words[:2]]
        if "/" not in words[0]:
            paths[0] = shutil.which(words[0], path=search) or ""
        if not paths[0]:
            yield words[0], "is not on PATH"
        elif missing := [path for path in paths if not os.path.isfile(path)]:
            yield os.path.normpath(missing[0]), "is missing"
        elif not os.access(paths[0], os.X_OK):
            yield os.path.normpath(paths[0]), "is not executable"


def _command(hook: Entry) -> str:
    """Return a hook's shell command, or nothing if it has none or can't block."""
    in_background = any(field(hook, bool, key) for key in ("async", "asyncRewake"))
    if in_background or field(hook, str, "shell") == "powershell":
        return ""
    command = field(hook, str, "command")
    if command and "args" in hook:  # no shell reads these, but variables are filled in
        return " ".join(f'"{word}"' for word in [command, *field(hook, list, "args")])
    return command


def _start_of(command: str) -> str:
    """Return a command's program with its script, or nothing if the command is not plain."""
    command = re.sub(_OWN_FOLDER, ".", re.sub(_GO_TO_PROJECT, "", command.strip()))
    start = re.match(rf"(?:{_WORD}(?:\s+|$))+", command)
    if not start or re.search(_HANDLES_FAILURE, command) or "\0" in command:
        return ""
    program, *rest = re.findall(_WORD, start[0])
    name = os.path.basename(shlex.split(program)[0])
    if not name or "=" in program or program in _SHELL_WORDS.split():
        return ""
    options = len(list(takewhile(re.compile(_BEFORE_SCRIPT).fullmatch, rest)))
    script = "".join(rest[options : options + 1])
    has_script = re.fullmatch(_INTERPRETER, name) and re.fullmatch(_SCRIPT, script)
    return f"{program} {script}" if has_script else program


def _expanded(guard: str, env: Mapping[str, str]) -> list[str]:
    """Return the words as the shell would see them, or none if only the shell can tell."""
    names = [short or braced for short, braced in re.findall(_VARIABLE, guard)]
    if "$" in re.sub(_VARIABLE, "", guard) or not all(env.get(name, "").strip() for name in names):
        return []

    def filled(text: str) -> str:
        return re.sub(_VARIABLE, lambda found: env[found[1] or found[2]], text)

    def quoted(part: re.Match[str]) -> str:
        if part[0] == "~":
            return shlex.quote(env.get("HOME") or os.path.expanduser("~"))
        if part[0][0] == "$":  # outside quotes, a value falls apart at its spaces
            return " ".join(map(shlex.quote, filled(part[0]).split()))
        return shlex.quote(filled(part[0][1:-1])) if part[0][0] == '"' else part[0]

    return shlex.split(re.sub(rf"""'[^']*'|"[^"]*"|(?<!\S)~(?=/)|{_VARIABLE}""", quoted, guard))
