"""The `doctor` command: checks that the bridge can work here, with no model call or change."""

import math
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping

from bridge import prompts
from bridge.callers.caller import Caller
from bridge.claude.config.guard_scripts import guards_of, unusable_files
from bridge.claude.config.search_paths import Scope, managed_paths, settings_folder, settings_paths
from bridge.claude.config.settings_files import EFFORT_VARIABLE, claude_home, merge
from bridge.claude.launch.command import find_claude, without_parent
from bridge.claude.launch.preflight import Preflight
from bridge.claude.launch.settings_check import settings_problems
from bridge.claude.launch.warnings import has_subscription, launch_warnings, variables_by_place
from bridge.claude.transcript.entries import field
from bridge.diagnosis.activity import assess
from bridge.diagnosis.attention import problems
from bridge.diagnosis.handle_view import read_handle_view
from bridge.model import parsing
from bridge.model.codes import ErrorCode
from bridge.model.errors import BridgeError
from bridge.model.findings import Finding, Level
from bridge.model.hints import advise, to_run
from bridge.model.settings import PARSERS, Settings
from bridge.model.states import Job, ProcessKind
from bridge.phanes import project_checks
from bridge.setup import agent_checks, git_checks, init, preset_checks
from bridge.store.config import MARKER_VARIABLE, load_settings
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.store.templates import template
from bridge.system import identity, tree
from bridge.util.formatting import megabytes

_NEEDED_FLAGS = ("--print", "--output-format", "--session-id", "--resume", "--effort", "--settings")
_ANSWER_S = 30
_NOTIFY_MEMORY_S = 24 * 3600
_LOW_BYTES, _FULL_BYTES = 1e9, 1e8


def run_checks(
    project: Project, cwd: str, env: Mapping[str, str], with_defaults: bool
) -> list[Finding]:
    """Run every check, even if an earlier one fails. Return the worst first, and the settings last.

    A setting that nothing sets is listed only `with_defaults`.
    """
    findings: list[Finding] = []
    listed: list[Finding] = []
    settings = Settings()
    try:
        settings = load_settings(project, env)
        listed += _settings(settings, with_defaults)
    except BridgeError as error:
        findings.append(_fault(project, "settings", error))
        # Carry on with the defaults, but don't run a default `claude` that may be the wrong
        # program.
        settings = Settings(claude=env.get("PHANES_BRIDGE_CLAUDE", ""))
    scopes = [Scope(folder, claude_home(env)) for folder in dict.fromkeys([cwd, project.root])]
    checks = {
        "claude": _claude(settings.claude, cwd, env),
        "settings": _claude_settings(project, settings.claude, scopes, env),
        "ledger": _ledger(project, settings),
        "disk": _disk(project, settings),
        "git": git_checks.check(project, env),
        "variables": _launch_warnings(scopes, env),
        "templates": _templates(project),
        "presets": preset_checks.check(Caller(project, cwd, env)),
        "agents": agent_checks.check(project, cwd, env),
        "phanes": project_checks.check(project),
    }
    for name, check in checks.items():
        try:
            findings.extend(check)
        except BridgeError as error:
            findings.append(_fault(project, name, error))
    # Drop duplicates: the working directory and the project's root share most of their files.
    worst_first = sorted(dict.fromkeys(findings), key=lambda one: -list(Level).index(one.level))
    return worst_first + listed


def _fault(project: Project, check: str, error: BridgeError) -> Finding:
    return Finding(Level.FAULT, check, error.message, project.worded(error.advice))


def _settings(settings: Settings, with_defaults: bool) -> Iterator[Finding]:
    for name in PARSERS:
        value, source = getattr(settings, name), settings.sources.get(name, "default")
        if with_defaults or name in settings.sources:
            yield Finding(Level.OK, "settings", f"{name} = {_shown(name, value)} ({source})")
    if not with_defaults:
        which = "the others" if settings.sources else "all"
        yield Finding(Level.OK, "settings", f"{which} have their defaults, which --json lists")


def _shown(name: str, value: object) -> str:
    if value is None or name == "notify":  # The command may hold a secret webhook URL.
        return "set" if value else "unset"
    if isinstance(value, float):
        unit = "" if PARSERS[name] is parsing.amount else "s"
        return "forever" if math.isinf(value) else f"{value:g}{unit}"
    if isinstance(value, tuple):
        return ", ".join(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def _claude(setting: str, cwd: str, env: Mapping[str, str]) -> Iterator[Finding]:
    if not setting:
        yield Finding(Level.WARNING, "claude", "not checked, since the settings can't be read")
        return
    path = find_claude(setting, cwd, env)

    def answer_to(flag: str) -> str:
        try:
            return subprocess.check_output(
                [path, flag],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=without_parent(env),
                timeout=_ANSWER_S,
            ).decode(errors="replace")
        except (OSError, subprocess.SubprocessError) as error:
            raise BridgeError(
                ErrorCode.CLAUDE, f"{path} does not run: {error}", "reinstall it"
            ) from None

    version, usage = answer_to("--version").strip()[:80], answer_to("--help")
    if missing := [flag for flag in _NEEDED_FLAGS if not re.search(rf"{flag}(?![\w-])", usage)]:
        message = f"{path}, {version}, has no {', '.join(missing)}"
        yield Finding(Level.FAULT, "claude", message, "run `claude update`")
    else:
        yield Finding(Level.OK, "claude", f"{path}, {version}, has the flags that the bridge needs")


def _claude_settings(
    project: Project, setting: str, scopes: list[Scope], env: Mapping[str, str]
) -> Iterator[Finding]:
    try:
        claude = find_claude(setting, scopes[0].cwd, env)
    except BridgeError:  # The `claude` check reports this.
        return
    for scope in scopes:
        if not (settings_paths(scope) or managed_paths(scope)):
            continue
        loaded = Preflight(claude, scope.cwd, without_parent(env)).ask()
        if not loaded:
            yield Finding(Level.WARNING, "settings", "could not ask claude which files it loads")
            return
        for path, problem in settings_problems(loaded, scope):
            yield Finding(Level.FAULT, "settings", problem, "correct it", project.shown(path))
        layers = list(loaded.sources.values())
        variables = merge([env, *(field(layer, dict, "env") for layer in layers)])
        for path, problem in unusable_files(
            guards_of(layers, None), settings_folder(scope), variables
        ):
            message = f"a guard hook can't start, since {path} {problem}"
            yield Finding(Level.WARNING, "settings", message, "correct that or the hook")


def _ledger(project: Project, settings: Settings) -> Iterator[Finding]:
    with Ledger(project) as ledger:
        ledger.check_integrity()
        state = "is sound" if os.path.exists(project.ledger) else "will be made by the first turn"
        yield Finding(Level.OK, "ledger", f"{project.ledger} {state}")
        found = list(_leftovers(ledger))
        for handle in ledger.handles():
            if assess(ledger, read_handle_view(ledger, handle.id)).needs_runner:
                message = f"{handle.name} has work but no runner"
                fix = project.worded(to_run("wait", handle.name))
                found.append(Finding(Level.WARNING, "processes", message, fix))
        unless = "" if tree.can_adopt_orphans() else ", unless it hides its environment"
        yield from found or [Finding(Level.OK, "processes", f"none is left over{unless}")]
        for problem in problems(ledger, settings):
            yield Finding(Level.WARNING, "workers", problem.text, problem.hint)
        if troubled := ledger.troubled_since(time.time() - _NOTIFY_MEMORY_S):
            event = troubled[-1]
            message = f"the command failed on event {event.id}: {event.trouble}"
            yield Finding(Level.WARNING, "notify", message, "correct the setting notify")


def _leftovers(ledger: Ledger) -> Iterator[Finding]:
    us = identity.identify(os.getpid())
    oldest = ledger.oldest_since_boot(us.boot) if us else None
    if oldest is None:
        return
    for process, marker in tree.marked(MARKER_VARIABLE, oldest.identity):
        origin = ledger.find_process(marker)
        if origin and origin.ended_at is not None:
            handle = ledger.handle(origin.handle_id)
            succeeded = not origin.abort
            if origin.kind is ProcessKind.CLAUDE:
                succeeded = ledger.invocation_of(origin).outcome == "done"
            kept = handle.settings.keep_background and succeeded
            message = f"pid {process.pid} has outlived {handle.name}#{origin.turn or Job.DIGEST}"
            if kept:
                message += ", as keep_background allows"
            level = Level.WARNING if kept else Level.FAULT
            yield Finding(
                level, "processes", message, f"run `kill {process.pid}` if it is unwanted"
            )


def _disk(project: Project, settings: Settings) -> Iterator[Finding]:
    for wanted in (project.state, project.reports(settings.reports_dir)):
        nearest = wanted
        while not os.path.exists(nearest):
            nearest = os.path.dirname(nearest)
        try:
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            message = f"{nearest} can't be written to: {error.strerror}"
            yield Finding(Level.FAULT, "disk", message, "make it a writable folder")
    free = shutil.disk_usage(project.root).free
    message = f"{megabytes(free)} free"
    if free >= _LOW_BYTES:
        yield Finding(Level.OK, "disk", message)
    else:
        fix = project.worded(advise("free some space; {} may help", ["gc"]))
        yield Finding(Level.FAULT if free < _FULL_BYTES else Level.WARNING, "disk", message, fix)


def _launch_warnings(scopes: list[Scope], env: Mapping[str, str]) -> Iterator[Finding]:
    for scope in scopes:
        for warning in launch_warnings(scope, env, {}):
            message, _, fix = warning.message.rpartition("; ")
            yield Finding(Level.WARNING, "variables", message, fix)
        for place, variables in variables_by_place(scope, env).items():
            if variables.get("ANTHROPIC_API_KEY") and not has_subscription(env):
                message = f"ANTHROPIC_API_KEY is set in {place}, so workers are billed to it"
                yield Finding(Level.OK, "variables", f"{message}; it would override a subscription")
            if variables.get(EFFORT_VARIABLE):
                yield _effort_variable(place, is_managed=place in managed_paths(scope))


def _effort_variable(place: str, is_managed: bool) -> Finding:
    message = f"{EFFORT_VARIABLE} is set in {place}, and beats --effort"
    if is_managed:
        fix = "ask whoever manages this machine to remove it"
        return Finding(Level.WARNING, "variables", f"{message} and the bridge's pin", fix)
    return Finding(Level.OK, "variables", f"{message}; the bridge pins its workers over it")


def _templates(project: Project) -> Iterator[Finding]:
    for name in prompts.EDITABLE:
        template(project, name)  # This raises if the template is unusable.
    for one in init.plan(project, wanted=()):
        if one.outcome is init.Outcome.UPDATED:
            message = "it is from another version of the bridge"
            fix = project.worded(to_run("init"))
            yield Finding(Level.WARNING, "templates", message, fix, one.path)
