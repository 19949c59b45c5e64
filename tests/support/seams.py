"""Every place where the in-process tests reach into the product. Only this file knows them."""

import fcntl
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack, chdir, closing, contextmanager, suppress
from functools import cache, partial
from unittest import mock

import psutil
import pytest

from bridge.cli.command_group import cli
from bridge.cli.render import output
from bridge.invocation.kinds import supervised
from bridge.runner import loop
from bridge.store import disk_full, migrations
from bridge.store.config import MARKER_VARIABLE
from bridge.store.database import Database
from bridge.store.layout import lock_path
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.supervision import watch
from bridge.system import detach, gate, identity, locks
from bridge.system.tree import Tree

_SLEEP = shutil.which("sleep")
_idle = defaultdict(list)
"""The connections that are not in use, by the path and inode of their ledger."""


@contextmanager
def environment(env):
    before = dict(os.environ)
    _change_environment(before, env)
    try:
        yield
    finally:
        _change_environment(dict(os.environ), before)


def _change_environment(now, wanted):
    for name in now.keys() - wanted.keys():
        del os.environ[name]
    os.environ.update(wanted.items() - now.items())


def run_command_line(args, env, cwd, input=None):
    """Run `phanes-bridge` in this process, with files for its three streams."""
    with ExitStack() as stack:
        streams = {
            name: stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8"))
            for name in ("stdin", "stdout", "stderr")
        }
        streams["stdin"].write(input or "")
        streams["stdin"].seek(0)
        with (
            environment(env),
            chdir(cwd),
            mock.patch.multiple(sys, **streams),
            pytest.raises(SystemExit) as exited,
        ):
            cli.main(args)
        for stream in streams.values():
            stream.seek(0)
        out, err = streams["stdout"].read(), streams["stderr"].read()
    return subprocess.CompletedProcess(args, exited.value.code, out, err)


@contextmanager
def before_each_line(call):
    """Call `call()` before a command prints anything."""
    real_write = output._write

    def write(stream, encoded):
        call()
        real_write(stream, encoded)

    with mock.patch.object(output, "_write", write):
        yield


@contextmanager
def intercepted(claude, on_runner, on_claude):
    """Call `on_runner(queue)` in place of starting a runner, and launch `sleep` for `claude`.

    `sleep` gives the ledger a real process to record, so `status` and `stop` need no seam.
    `on_claude(argv, env, cwd, streams, pid)` is told of each launch.
    """
    real_hold, commands = gate.hold, []

    def start(module, args, env, log):
        if queue := Queue.take(*args, env):
            on_runner(queue)

    def hold(argv, env, cwd, streams):
        if argv[0] != claude or not os.path.exists(claude):
            held = real_hold(argv, env, cwd, streams)
            commands.append(Tree(held.process, MARKER_VARIABLE, env[MARKER_VARIABLE]))
            return held
        pid = _start_sleep(env, streams.stdout)
        on_claude(argv, env, cwd, streams, pid)
        return gate.HeldProcess(identity.identify(pid), os.open(os.devnull, os.O_WRONLY))

    with mock.patch.object(detach, "exec_detached", start), mock.patch.object(gate, "hold", hold):
        try:
            yield
        finally:  # A check that went on would write to the folder while it is being deleted.
            for command in commands:
                if identity.is_alive(command.root):
                    command.end()


@contextmanager
def runners_started_by(start, started):
    """Start runners with `start(args, env, log)`, and add each one to the set `started`."""
    real_start = detach.exec_detached

    def exec_detached(module, args, env, log):
        # With PYTHONPATH, the test has changed what a new interpreter would be.
        if module != "bridge.runner" or "PYTHONPATH" in env:
            real_start(module, args, env, log)
        else:
            started.add(start(args, env, log))

    with mock.patch.object(detach, "exec_detached", exec_detached):
        yield


def _start_sleep(env, stdout_path):
    """Start it as the gate would, but with no fork. To copy a process of pytest's size is slow."""
    with open(stdout_path, "ab") as stdout:
        fcntl.flock(stdout, fcntl.LOCK_EX | fcntl.LOCK_NB)
        streams = [(os.POSIX_SPAWN_DUP2, stdout.fileno(), number) for number in (1, 2)]
        return os.posix_spawn(_SLEEP, [_SLEEP, "600"], env, file_actions=streams, setsid=True)


@contextmanager
def older_processes_unlisted():
    """Each turn's end reads every process. None that is older than the test can be a worker's."""
    real_pids, older = psutil.pids, set(psutil.pids()) - {os.getpid()}

    def pids():
        return sorted(set(real_pids()) - older)

    with mock.patch.object(psutil, "pids", pids):
        yield


@contextmanager
def cheap_ledgers():
    """Spare a test the work that is the same for every ledger. The tests from outside do it all."""
    with (
        _new_ledgers_copied(),
        _connections_reused(),
        mock.patch.object(disk_full, "_PIECE_BYTES", 1),
    ):
        yield


@contextmanager
def _connections_reused():
    """A new connection would read the schema and compile each of its statements again."""
    real_open, real_disconnect = Database._open, Database.disconnect

    def open_or_reuse(database, where):
        with suppress(IndexError):
            connection = _idle[where, database._inode].pop()
            if migrations.format_of(connection) == len(migrations.STEPS):
                return connection
            connection.close()
        return real_open(database, where)

    def keep(database):
        if database._connection and database._inode and not database._unwritable:
            database._connection.rollback()
            _idle[database.project.ledger, database._inode].append(database._connection)
            database._connection = None
        real_disconnect(database)

    with (
        mock.patch.multiple(Database, _open=open_or_reuse, disconnect=keep),
        mock.patch.object(sqlite3, "connect", partial(sqlite3.connect, check_same_thread=False)),
    ):
        try:
            yield
        finally:
            close_ledgers()


def close_ledgers():
    while _idle:
        for connection in _idle.popitem()[1]:
            connection.close()


os.register_at_fork(before=close_ledgers)  # A child must not use its parent's connections.


@contextmanager
def _new_ledgers_copied():
    """Copy each new ledger from one that the real migrations built. They take a third of a test."""
    real_migrate, empty = migrations.migrate, _empty_ledger()

    def migrate(connection, *args, **options):
        if migrations.format_of(connection) == 0:
            with closing(sqlite3.connect(":memory:")) as source:
                source.deserialize(empty)
                source.backup(connection)
        real_migrate(connection, *args, **options)

    with mock.patch.object(migrations, "migrate", migrate):
        yield


@cache
def _empty_ledger():
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        migrations.migrate(connection)
        return connection.serialize()


class Queue:
    """A handle's queue, worked on one step at a time with the runner's own functions."""

    def __init__(self, project, handle_id, env, lock):
        self._handle_id, self._env, self._lock = handle_id, env, lock
        self._project, self._ledger = project, None

    @classmethod
    def take(cls, root, handle_id, env):
        """None if the queue is already being worked on."""
        project = Project(root)
        lock = locks.acquire(lock_path(project, int(handle_id)))
        return lock and cls(project, int(handle_id), dict(env), lock)

    @property
    def is_released(self):
        return self._lock is None

    def release(self):
        if self._lock:
            self._lock.release()
        self._lock = None

    def pause(self):
        """Close the ledger, which stays open between steps. Another thread may take the next."""
        if self._ledger:
            self._ledger.__exit__(None, None, None)
        self._ledger = None

    def step(self):
        """Record the outcome of what has ended, or launch what is next. False if it must wait."""
        ledger = self._ledger = self._ledger or Ledger(self._project)
        with environment(self._env):
            if process := ledger.running_process(self._handle_id):
                watch.enforce(supervised(ledger, process))
                return not ledger.running_process(self._handle_id)
            with ledger.write() as tx:
                job = loop._job_with_a_slot(tx, self._handle_id)
                if not tx.has_work(self._handle_id):
                    self.release()
            if job:
                loop._launch(ledger, job)
            return bool(job) or self.is_released
