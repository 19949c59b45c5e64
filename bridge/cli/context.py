"""The state of one run of the command line: who calls, and the options that shape the output."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

import click

from bridge.callers.caller import Caller, locate
from bridge.git.untold import take_untold
from bridge.store.config import load_settings
from bridge.util.text import inert


@dataclass
class CommandContext:
    """The `obj` of click's context. Pass one to run a command in another folder or environment."""

    cwd: str | None = None
    env: Mapping[str, str] = field(default_factory=lambda: os.environ)
    project: str | None = None
    wait_for: str | None = None
    """The value of `--wait-for` as it was typed."""
    max_bytes: int | None = None
    strict: bool = False
    ignores_stdin: bool = False
    """True if the prompt came from an argument or a file, and standard input was not read."""

    def locate(self) -> Caller:
        return locate(self.project, self.cwd, self.env)


def current() -> CommandContext:
    return click.get_current_context().ensure_object(CommandContext)


def wants_wait(wait: bool) -> bool:
    """True if the command should wait. `--wait-for` and `--max-bytes` imply `--wait`."""
    return wait or current().wait_for is not None or current().max_bytes is not None


def caller() -> Caller:
    """Return who runs this command. A bad setting is refused here, whichever command it is."""
    found = unchecked_caller()
    load_settings(found.project, found.env)
    return found


def unchecked_caller() -> Caller:
    """Return the caller without checking the settings, so a command works in a broken project."""
    found = current().locate()
    for note in take_untold(found.project.snapshots):
        click.echo(inert(note), err=True)
    return found
