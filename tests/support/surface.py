"""All that a program may rely on. When a release is made, its surface is kept as a sample:

    .venv/bin/python -m tests.support.surface > tests/samples/released.json

The JSON keys are those of `looks` on a project that has had one turn and a batch.
"""

import inspect
import json
import tempfile
from pathlib import Path

import click

import bridge
import bridge.testing
from bridge.cli.command_group import cli
from bridge.store import rows, schema
from tests.support.workspace import Workspace

LOOKS = [
    "init", "batch open -f plan.json", "spawn a one", "wait", "ask a two", "result a --raw",
    "resume a <fail> --wait", "retry a --wait", "status", "why a", "why", "logs a", "usage",
    "recycle a", "digest a", "stop a", "close a", "gc --older-than 0", "doctor", "agents check",
    "agents migrate", "batch close --early", "status nobody",
]  # fmt: skip


def flags(group=cli, path=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        options = [one for one in command.params if isinstance(one, click.Option)]
        yield from (f"{path}{name} {flag}" for one in options for flag in one.opts)
        if isinstance(command, click.Group):
            yield from flags(command, f"{name} ")


def python_names():
    for module in (bridge, bridge.testing):
        for name in module.__all__:
            found = getattr(module, name)
            yield name
            members = [*vars(found), *getattr(found, "__annotations__", ())]
            for member in (one for one in members if not one.startswith("_")):
                yield f"{name}.{member}"
                if inspect.isfunction(method := getattr(found, member, None)):
                    yield from (
                        f"{name}.{member}({p})" for p in inspect.signature(method).parameters
                    )


def json_keys(workspace):
    workspace.fake("sys.exit() if '<fail>' in prompt else result()")
    workspace.write("plan.json", {"steps": [{"id": "a", "phase": "1", "tier": "T1"}]})
    for look in LOOKS:
        yield from _keys(workspace.json(*look.split(), code=None), f"{look}: ")


def _keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield path + key
            yield from _keys(item, f"{path}{key}.")


def surface(workspace):
    return {
        "flags": sorted(set(flags())),
        "python": sorted(set(python_names())),
        "json": sorted(set(json_keys(workspace))),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, bridge.testing.ScriptedAPI() as api:
        columns = {table: len(kind._fields) for kind, table in rows.TABLES.items()}
        stored = {"migrations": schema.MIGRATIONS, "columns": columns}
        print(json.dumps(surface(Workspace(Path(folder), api)) | stored, indent=0))
