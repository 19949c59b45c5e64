"""Starts runners from a process that has done their imports, which take as long as a turn.

Such a runner is a detached process that runs the real code. Only `ps` tells it from any other: it
shows the server's command line and environment.
"""

import gc
import importlib
import json
import os
import pkgutil
import subprocess
import sys
import threading
import time
import traceback
from contextlib import contextmanager, suppress

import psutil

from bridge.runner.loop import main
from bridge.util.git_variables import without_repository


@contextmanager
def serving():
    """Yield `start(args, env, log)`. It returns the runner, or None if that has ended already."""
    pipes, lock = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}, threading.Lock()
    command = [sys.executable, "-P", __file__]
    with subprocess.Popen(command, env={"LANG": "C.UTF-8"}, text=True, **pipes) as server:

        def start(args, env, log):
            with lock:
                print(json.dumps([args, without_repository(env), log]), file=server.stdin)
                server.stdin.flush()
                pid = int(server.stdout.readline())
            with suppress(psutil.NoSuchProcess):
                return psutil.Process(pid)

        yield start


def _import_what_a_runner_loads_late():
    for name in ("checks", "claude", "git", "invocation", "lifecycle", "supervision", "tracking"):
        package = importlib.import_module(f"bridge.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"bridge.{name}."):
            importlib.import_module(module.name)


def _serve():
    _import_what_a_runner_loads_late()
    gc.freeze()
    for line in sys.stdin:
        if child := os.fork():
            os.waitpid(child, 0)
            continue
        os.setsid()
        if runner := os.fork():
            os.write(1, b"%d\n" % runner)
        else:
            _run(*json.loads(line))
        os._exit(0)


def _run(args, env, log):
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), 1)
        os.dup2(1, 2)
        os.environ.clear()
        os.environ.update(env)
        time.tzset()
        main(args)
    except BaseException:
        traceback.print_exc()


if __name__ == "__main__":
    _serve()
