import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from bridge.cli.arguments import common_options, completes_as, wait_for_option
from bridge.cli.context import caller
from bridge.cli.render import output, run_text
from bridge.cli.render.run_text import RunLines
from bridge.model.errors import Exit
from bridge.runs import run as running
from bridge.runs.preflight import validated


@click.command("run")
@click.argument("file", shell_complete=completes_as("file"))
@click.option("--name", metavar="NAME", help="Name the run, and its branch bridge/NAME.")
@click.option("--dry-run", is_flag=True, help="Only validate the file, and print the order.")
@click.option("--retry", is_flag=True, help="Also give failed and unchanged tasks another turn.")
@wait_for_option
@common_options
def run_command(
    file: str, name: str | None, dry_run: bool, retry: bool, wait_for: float, as_json: bool
) -> int:
    """Turn a file of tasks into a branch that passes.

    Each task gets a worker and a worktree, and becomes one commit once your check passes. Your own
    files are never touched. Repeat the command to go on after any interruption. The branch of
    tasks.toml is bridge/tasks, and it starts at HEAD.

    Options of `spawn`, such as protect or model, can stand at the top of the file or in a task. A
    task's title, if it has one, is its commit's subject.

    \b
    A task file:
      check = "pytest -q"
      permission_mode = "acceptEdits"
    \b
      [[task]]
      name = "leap"
      prompt = "Add is_leap(year) in leap.py"
    \b
      [[task]]
      name = "docs"
      prompt = "Describe leap.py in README.md"
      after = ["leap"]

    \b
    Example:
      phanes-bridge run tasks.toml
    """
    who = caller()
    if dry_run:
        tasks = validated(who, file, name)
        if as_json:
            output.json(running.as_planned(tasks))
        else:
            run_text.print_order(tasks)
        return Exit.OK
    lines = RunLines(who, as_json)
    if output.is_terminal(sys.stdout) and not as_json:
        from bridge.cli.render.run_terminal import RunTable  # a pipe needs no rich

        lines = RunTable(who)
    with _stopped_by_signals(lines):
        with lines:
            result = running.run(who, file, name, retry, wait_for, lines)
        if as_json:
            output.json(result)
        else:
            lines.print_ending(result)
    return result.exit_code


@contextmanager
def _stopped_by_signals(lines: RunLines) -> Iterator[None]:
    """Let INT, TERM and HUP ask the run to stop.

    A signal that is ignored already, as HUP is under `nohup`, stays ignored.
    """
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    honoured = [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]
    before = [signal.signal(number, lambda *_: lines.ask_to_stop()) for number in honoured]
    try:
        yield
    finally:
        for number, handler in zip(honoured, before, strict=True):
            signal.signal(number, handler)
