"""Describes how a turn was launched: its files, its command line, and how to take it over."""

import os
import shlex
from collections.abc import Sequence

from bridge.claude.launch import command
from bridge.claude.transcript import entries
from bridge.diagnosis.handle_view import HandleView
from bridge.invocation.worker_settings import profile_to_launch, project_flags
from bridge.model.states import Job
from bridge.rules.masking import MASK, Secret, mask
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Invocation
from bridge.util.text import one_line


def files_of(ledger: Ledger, view: HandleView, invocation: Invocation | None) -> dict[str, str]:
    own = HandleFiles(ledger.project, view.handle)
    paths = {"prompt": own.prompt(view.turn.number)}
    if invocation:
        files = own.invocation(invocation.folder)
        transcript = entries.find_transcript(invocation.claude_home, invocation.session_id)
        paths |= {"stdout": files.stdout, "stderr": files.stderr, "settings": files.settings}
        paths["transcript"] = transcript or ""
    elif process := view.process:
        paths["stdout"] = own.process(process.kind, process.folder).stdout
    if entries.size_of(own.runner_log):
        paths["runner_log"] = own.runner_log
    return {name: path for name, path in paths.items() if os.path.exists(path)}


def command_of(
    ledger: Ledger, view: HandleView, invocation: Invocation, secrets: Sequence[Secret]
) -> str:
    files = HandleFiles(ledger.project, view.handle).invocation(invocation.folder)
    generation = ledger.generation(view.handle.id, invocation.generation)
    is_pinned = invocation.resumed or invocation.forked or ledger.predecessor(generation)
    profile = profile_to_launch(ledger.project, view.handle, os.environ)
    profile = profile.defaulting_to(generation.pinned_model if is_pinned else None)
    argv = command.command_line(
        profile if invocation.job is Job.TURN else profile.for_a_digest(),
        invocation.session_id,
        invocation.resumed,
        invocation.effort,
        files.settings,
        invocation.budget_usd,
    )
    words = (mask(word, secrets) for word in argv + project_flags(profile, profile.checked))
    return shlex.join(word if os.path.isabs(word) else one_line(word, 200) for word in words)


def take_over(
    ledger: Ledger, view: HandleView, files: dict[str, str], secrets: Sequence[Secret]
) -> str | None:
    if "transcript" not in files:
        return None
    profile = view.handle.profile
    session = os.path.basename(files["transcript"]).removesuffix(".jsonl")
    settings = files.get("settings")
    if view.invocation and view.invocation.job is Job.DIGEST:
        # A digest's settings block every tool, so use those of the last turn.
        for turn in ledger.latest_turns(view.generation, 1):
            last = ledger.last_invocation(turn) or view.invocation
            settings = HandleFiles(ledger.project, view.handle).invocation(last.folder).settings
    flags = [*(["--settings", settings] if settings else []), *command.replayed_flags(profile)]
    flags += project_flags(profile, profile.checked)
    shown = shlex.join(
        mask(word, secrets) for word in [profile.claude, "--resume", session, *flags]
    )
    shown += f"  # put back what {MASK} hides" if MASK in shown else ""
    config = f"CLAUDE_CONFIG_DIR={shlex.quote(profile.config_dir)} " if profile.config_dir else ""
    return f"cd {shlex.quote(profile.cwd)} && {config}{shown}"
