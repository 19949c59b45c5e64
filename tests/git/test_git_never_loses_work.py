"""No sequence of edits, git commands, bridge commands and kills loses a line that the user wrote.

docs/reliability.md describes the method, and how to run it for longer.
"""

import itertools
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.git.repos import CONFIG
from tests.support.file_times import wait_for_the_file_clock
from tests.support.in_process import InProcessProject
from tests.support.killed_commands import run_killed
from tests.support.marked_lines import COMMITTED, EDITS, INSERTIONS, in_files, in_git
from tests.support.scripted_model import ScriptedModel, Shell

pytestmark = pytest.mark.long

MINUTES = float(os.environ.get("LOST_WORK_MINUTES", "0"))
SEED = int(os.environ.get("LOST_WORK_SEED", "1"))

USERS_GIT = st.sampled_from(
    [
        "git add -A && git commit -m mine",
        "git commit -am mine",
        "git add -A",
        "git stash",
        "git stash --include-untracked",
        "git stash pop",
        "git switch side",
        "git switch main",
        "git checkout -- . && git clean -fd",
        "git reset HEAD~",
        "git gc --prune=now",
    ]
)
WORKERS_GIT = st.sampled_from(
    [
        "git checkout -- . && git clean -fd",
        *[":"] * 5,
        "git reset --hard",
        "git clean -fdx -e .phanes",
        "git checkout HEAD -- a",
        "git add -A && git commit -m work",
        "git add --force secret",
        "git reset --hard HEAD~",
        "git checkout --force --detach side",
    ]
)
_SIGNALS = st.sampled_from([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM])
# A kill is its step, its signal, and what the user edits before their next command.
KILLS = st.none() | st.tuples(st.integers(0, 13), _SIGNALS, st.none() | EDITS)
PICK = st.integers(0, 5)
FORCE = st.sampled_from([(), ("--force",)])


class UserAndWorkers(RuleBasedStateMachine):
    def __init__(self, counts):
        super().__init__()
        self.counts, self.numbers = counts, itertools.count(1)
        self.owed = set()  # the lines that the user wrote and has not removed
        self.printed = set()  # the places of saved work that a command has printed
        self.handles, self.turns = [], []
        self.edited_away = defaultdict(set)  # by handle, the lines that its ordinary edits removed
        self.removed_by = {}  # by turn or merge, the lines that its undo must bring back
        self.stack, self.model = ExitStack(), ScriptedModel()
        folder = Path(tempfile.mkdtemp()).resolve()
        self.stack.callback(shutil.rmtree, folder)
        self.project = self.stack.enter_context(InProcessProject(folder, self.model).opened())
        self.root = self.project.root
        (self.project.home / ".gitconfig").write_text(f"{CONFIG}[init]\ndefaultBranch = main\n")
        self.project.repository(**COMMITTED)
        self.project.git("branch", "side")

    def teardown(self):
        self.stack.close()

    @initialize(mine=INSERTIONS, command=WORKERS_GIT, edits=EDITS)
    def start(self, mine, command, edits):
        self.counts["examples"] += 1
        self.user_edits(mine)
        self.worker_works_in_a_worktree(None, command, edits, git_first=True)

    @invariant()
    def nothing_is_lost(self):
        self.counts["steps"] += 1
        assert not self.missing(self.owed)

    @rule(edits=EDITS)
    def user_edits(self, edits):
        self.write(self.root, edits, "project")

    @precondition(lambda self: self.worktrees())
    @rule(pick=PICK, edits=INSERTIONS)
    def user_edits_a_worktree(self, pick, edits):
        name = _chosen(self.worktrees(), pick)
        self.write(self.worktree(name), edits, name)

    @rule(command=USERS_GIT)
    def user_runs_git(self, command):
        before = in_files(self.root)
        subprocess.run(
            command, shell=True, cwd=self.root, env=self.project.env, capture_output=True
        )
        if gone := before - in_files(self.root):
            self.owed -= gone - in_git(self.project)
        self.owed -= self.missing(self.owed)

    @rule(pick=st.none() | PICK, command=WORKERS_GIT, edits=EDITS, git_first=st.booleans())
    def worker_works_in_a_worktree(self, pick, command, edits, git_first):
        is_new = pick is None or not self.worktrees()
        name = f"w{next(self.numbers)}" if is_new else _chosen(self.worktrees(), pick)
        self.turn(name, ["--worktree"] if is_new else None, command, edits, git_first)
        # What the user wrote in a worktree is at that worker's mercy, until it is merged.
        self.owed -= self.missing({line for line in self.owed if _home(line) != "project"})

    @rule(command=WORKERS_GIT, edits=EDITS, meanwhile=st.none() | INSERTIONS)
    def worker_works_in_the_project(self, command, edits, meanwhile):
        """What such a worker destroys is no fault of the bridge's, but `undo` must restore it."""
        name, before = f"p{next(self.numbers)}", in_files(self.root)
        unread = in_files(self.root / "data")  # ignored folders are never read
        self.turn(name, [], command, edits, git_first=True, meanwhile=meanwhile)
        gone = before - in_files(self.root)
        self.removed_by[f"{name}#1"] = (gone & self.owed) - unread
        self.owed -= gone | self.missing(self.owed)

    @precondition(lambda self: self.worktrees())
    @rule(pick=PICK, force=FORCE, close=st.sampled_from([(), (), ("--close",)]), kill=KILLS)
    def merge(self, pick, force, close, kill):
        name, before = _chosen(self.worktrees(), pick), in_files(self.root)
        done = self.command("merge", name, *force, *close, kill=kill)
        accepted = self.edited_away[name] & self.owed & before - in_files(self.root)
        if done != "refused":
            self.owed -= accepted
            self.removed_by[name] = accepted if done == "done" else set()

    @precondition(lambda self: self.worktrees())
    @rule(pick=PICK, force=FORCE, resolves=st.booleans())
    def merge_and_resolve_conflicts(self, pick, force, resolves):
        name = _chosen(self.worktrees(), pick)
        if resolves:
            self.model.script = lambda _: Shell(_KEEP_BOTH_SIDES)
            self.command("merge", name, "--resolve", *force)
        self.merge(pick, force, (), None)

    @rule(pick=PICK, force=FORCE, kill=KILLS)
    def undo(self, pick, force, kill):
        turn = _chosen(self.turns, pick)
        # A forced undo may leave the files that no snapshot records.
        if self.command("undo", turn, *force, kill=kill) == "done" and not force:
            self.owe_again(turn)

    @precondition(lambda self: self.removed_by.keys() & self.handles)
    @rule(pick=PICK, force=FORCE, kill=KILLS)
    def undo_merge(self, pick, force, kill):
        name = _chosen([name for name in self.handles if name in self.removed_by], pick)
        if self.command("undo", name, "--merge", *force, kill=kill) == "done":
            self.owe_again(name)

    @precondition(lambda self: self.worktrees())
    @rule(pick=PICK, force=FORCE, kill=KILLS)
    def close(self, pick, force, kill):
        self.command("close", _chosen(self.worktrees(), pick), *force, kill=kill)

    @rule(age=st.sampled_from([("--older-than", "0s"), ()]), kill=KILLS)
    def gc(self, age, kill):
        """A copy counts as removed by the user once a dry run has listed it."""
        listed = self.project.run("gc", *age, "--dry-run")
        self.read_places(listed.stderr)
        copies = {line for place in self.places_in(listed.stdout) for line in in_files(place)}
        self.command("gc", *age, kill=kill)
        self.owed -= self.missing(copies & self.owed)

    def write(self, folder, edits, home):
        for edit in edits:
            before, line = in_files(folder), f"user-{home}-{next(self.numbers)}"
            edit.apply(folder, line)
            after = in_files(folder)
            self.owed = (self.owed | {line} & after) - (before - after)
            self.counts["lines"] += line in self.owed

    def turn(self, name, spawn_options, command, edits, git_first, meanwhile=None):
        def run_git(folder):
            env = self.project.env
            subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True)

        def work(request):
            folder = self.worktree(name) if name.startswith("w") else self.root
            wait_for_the_file_clock()
            if git_first:
                run_git(folder)
            before = in_files(folder)
            for edit in edits:
                edit.apply(folder, f"worker-{next(self.numbers)}")
            self.edited_away[name] |= before - in_files(folder)
            if not git_first:
                run_git(folder)
            self.write(self.root, meanwhile or (), "project")
            return Shell(f": '{command}'")  # so that the transcript shows the command

        self.model.script = work
        if spawn_options is None:
            turn = self.project.json("resume", name, "go", code=None)
            if "turn" not in turn:  # a killed close may leave its worktree to `gc`
                assert turn["error"]["code"] == "handle_closed"
                return
        else:
            turn = self.project.json("spawn", name, "go", *spawn_options)
            self.handles.append(name)
        self.project.rest()
        self.turns.append(f"{name}#{turn['turn']}")
        self.counts["turns"] += 1

    def command(self, *args, kill=None):
        """Run a command. Return "done", "refused", or "unknown" if it ran under a kill."""
        what = " ".join(word for word in args if word in (args[0], "--merge", "--resolve"))
        if kill is None:
            done = self.project.run(*args, code=None)
            assert done.returncode in (0, 4), done.stderr
            self.read_places(done.stdout + done.stderr)
            self.counts[f"{what} refused" if done.returncode else what] += 1
            return "refused" if done.returncode else "done"
        step, how, edits = kill
        was_killed, printed = run_killed(self.project, list(args), step, how)
        assert "internal error" not in printed
        self.read_places(printed)
        self.counts[f"{what} killed" if was_killed else f"{what} outran its kill"] += 1
        self.counts["kills"] += was_killed
        self.user_edits(edits or ())
        self.read_places(self.project.run("status", code=None).stderr)
        return "unknown"

    def owe_again(self, undone):
        self.owed |= self.removed_by.get(undone, set())
        self.removed_by[undone] = set()

    def read_places(self, printed):
        note(printed.rstrip())
        self.printed |= self.places_in(printed)

    def places_in(self, printed):
        store = re.escape(f"{self.project.state}/git")
        return set(re.findall(rf"{store}/(?:saved|unmerged)/[^\s:,]+", printed))

    def missing(self, lines):
        """Return the lines that are not in the user's tree, at a printed place, or in git.

        A worktree counts as the user's tree only for the lines that they wrote in it.
        """
        lines = lines - in_files(self.root)
        for name in self.worktrees():
            if written_there := {line for line in lines if _home(line) == name}:
                lines -= written_there & in_files(self.worktree(name))
        for place in self.printed if lines else ():
            lines -= in_files(place)
        return lines and lines - in_git(self.project)

    def worktree(self, name):
        return next(self.root.glob(f".phanes/worktrees/{name}-*"), None)

    def worktrees(self):
        return [name for name in self.handles if self.worktree(name)]


_KEEP_BOTH_SIDES = (
    "grep -rlI '^<<<<<<< ' . | while read -r file; do"
    ' grep -v "^[<=>]\\{7\\}" "$file" > .both; mv .both "$file"; done'
)


def _chosen(items, pick):
    """A small `pick` gives a recent item."""
    return items[-1 - pick // 2 % len(items)]


def _home(line):
    return line.split("-")[1]


def test_no_line_that_the_user_wrote_is_lost():
    counts, deadline = Counter(), time.monotonic() + MINUTES * 60
    size = settings(
        max_examples=10 if MINUTES else 4,
        stateful_step_count=25 if MINUTES else 10,
        phases=[Phase.generate],  # a step takes too long for shrinking
        derandomize=False,
    )
    for batch in itertools.count():
        machine = seed(f"{SEED}.{batch}")(lambda: UserAndWorkers(counts))
        run_state_machine_as_test(machine, settings=size)
        if time.monotonic() > deadline:
            break
    print(dict(sorted(counts.items())))
