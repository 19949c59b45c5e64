"""The main job, from an install outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.support.workspace import ROOT


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(*args):
    # Nothing is fetched: the build backend and the dependencies are the ones that run this test.
    offline = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
    run(sys.executable, "-m", "pip", *args, *offline, env={"PATH": os.environ["PATH"]})


def as_wheel(source):
    pip("wheel", source, "--wheel-dir", source.parent)
    return next(source.parent.glob("*.whl"))


def as_git_url(source):
    env = {"PATH": os.environ["PATH"]}
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], [*identity, "commit", "--message", "All"]):
        run("git", *step, cwd=source, env=env)
    return f"git+file://{source}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_installed_bridge_runs_the_main_job(bridge, api, tmp_path, package):
    source, target = tmp_path / "source", tmp_path / "venv"
    # Other tests' processes write and rename files in those folders meanwhile.
    shutil.copytree(
        ROOT / "bridge", source / "bridge", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    venv.create(target, symlinks=True)
    (site,) = target.glob("lib/*/site-packages")
    pip("install", package(source), "--target", site)
    shutil.rmtree(source)
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python = target / "bin/python"
    bridge.program = [python, site / "bin/phanes-bridge"]
    assert run(python, "-c", "import bridge; print(bridge.__file__)", cwd="/").startswith(str(site))

    api.queue("one", "two", "what I learned", "three")
    turns = [bridge.ask("critic", p, "--effort", "high", "--max-resumes", "1") for p in "abc"]
    assert [(t["result"], t["generation"]) for t in turns] == [("one", 1), ("two", 1), ("three", 2)]
    assert "what I learned" in api.requests[-1].prompt
    assert (site / "bridge/py.typed").exists()


@pytest.mark.usefixtures("claude")
def test_the_demo_runs_offline():
    shown = run(sys.executable, ROOT / "scripts/demo.py", env={"PATH": os.defpath})
    assert "9 requests in 2 sessions, at effort high\n" in shown
    assert "0 of them offered the Write tool" in shown
    assert "approve tester 1 --wait\nAll 3 tests pass." in shown
    assert "merge crash --resolve --wait" in shown
    assert "All tests pass.\n\nI was wrong" in shown
    assert "the check of dates#1 exited 1" in shown
    assert "the check of dates#1 passed" in shown
    assert shown.count("$ phanes-bridge merge crash --close") == 2
    assert "3 of 3 tasks landed on `bridge/night`" in shown
    assert " README.md | 1 +" in shown
