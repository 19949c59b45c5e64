"""Reads a task file. Every mistake is refused with the names of its task and its key."""

import graphlib
import heapq
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BaseModel, PlainValidator, ValidationError

from bridge.api.turns.request import prompt_text
from bridge.callers.caller import Caller
from bridge.model import parsing
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput, did_you_mean
from bridge.model.options import OPTIONS, LaunchOptions, Options
from bridge.model.settings import PARSERS
from bridge.profiles.parse import parse_options
from bridge.profiles.presets import on_top, with_preset
from bridge.store.files import read_project_file, read_toml
from bridge.util.bounded_read import MIB
from bridge.util.text import inert

MAX_TASKS = 1000
BASE_CHECK = "_base"
"""The last part of the name of the handle that checks the base. No task can have this name."""
_MAX_BYTES = 4 * MIB
_HANDLE_CHARS = 64
_NOT_FOR_TASKS = ("role", "steps", "key", "once", "interrupt", "no_check")
_OPTION_NAMES = {name.rstrip("_"): name for name in OPTIONS if name not in _NOT_FOR_TASKS}


class Task(NamedTuple):
    name: str
    handle: str
    title: str
    prompt: str
    options: Options
    after: tuple[str, ...]
    """The handles of the tasks that must have succeeded first."""
    allow_unchanged: bool

    @property
    def sources(self) -> list[str]:
        """The handles or turns that its options `from` and `with` name."""
        return [*filter(None, [self.options.get("from_")]), *self.options.get("with_", ())]


class TaskFile(NamedTuple):
    path: str
    name: str
    branch: str
    base: str | None
    parallel: int | None
    budget: float | None
    on_limit: str | None
    allow_failing_base: bool
    defaults: Options
    tasks: dict[str, Task]
    """Each task by its handle, in the file's order."""
    order: list[str]
    """The handles in an order in which they can start."""
    inputs: list[str]
    """The paths of this file and of its tasks' prompts."""

    @property
    def check(self) -> str | None:
        return self.defaults.get("check")


def _name(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", value):
        raise ValueError("letters, digits, '.', '_' or '-', starting with a letter or digit")
    return value


def _names(value: object) -> list[str]:
    return [value] if isinstance(value, str) else parsing.strings(value)


def _title(value: object) -> str:
    title = parsing.words(value).strip()
    if inert(title) != title or len(title.splitlines()) > 1:
        raise ValueError("one line of text")
    return title


def _tables(value: object) -> list[Any]:
    if not isinstance(value, list) or not all(isinstance(one, dict) for one in value):
        raise ValueError("one [[task]] table for each task")
    return value


_Text = Annotated[str | None, PlainValidator(parsing.words)]
_Switch = Annotated[bool, PlainValidator(parsing.switch)]


class _TaskKeys(BaseModel):
    name: Annotated[str, PlainValidator(_name)]
    prompt: _Text = None
    file: _Text = None
    title: Annotated[str | None, PlainValidator(_title)] = None
    after: Annotated[list[str], PlainValidator(_names)] = []
    allow_unchanged: _Switch = False


class _TopKeys(BaseModel):
    task: Annotated[list[Any], PlainValidator(_tables)] = []
    name: Annotated[str | None, PlainValidator(_name)] = None
    branch: _Text = None
    base: _Text = None
    parallel: Annotated[int | None, PlainValidator(PARSERS["max_in_flight"])] = None
    budget: Annotated[float | None, PlainValidator(PARSERS["budget"])] = None
    on_limit: Annotated[str | None, PlainValidator(PARSERS["on_limit"])] = None
    unchecked: _Switch = False
    allow_failing_base: _Switch = False


Keys = TypeVar("Keys", _TaskKeys, _TopKeys)


def read_task_file(caller: Caller, given: object, name: object = None) -> TaskFile:
    """Return the file's tasks with their prompts and options. Its paths are relative to it."""
    given = parsing.checked("the task file", given, parsing.words)
    path = os.path.abspath(os.path.join(caller.cwd, given))
    table = read_toml(path, "the task file", ErrorCode.BAD_TASK_FILE, _MAX_BYTES)
    beside = caller._replace(cwd=os.path.dirname(path))
    with naming(path):
        top, options = _read_table(beside, _TopKeys, table)
        defaults = {"cwd": caller.project.root} | options | {"worktree": True}
        if not 0 < len(top.task) <= MAX_TASKS:
            raise mistake(
                f"it has {len(top.task):,} [[task]] tables, and may have 1 to {MAX_TASKS:,}"
            )
        if not (defaults.get("check") or top.unchecked):
            raise mistake(
                'it has no check: add `check = "COMMAND"` at its top, or `unchecked = true`'
            )
    run = _run_name(name or top.name or os.path.splitext(os.path.basename(path))[0])
    briefs: dict[str, str] = {}
    tasks: dict[str, Task] = {}
    for number, entry in enumerate(top.task, 1):
        with naming(
            path, entry["name"] if isinstance(entry.get("name"), str) else f"number {number}"
        ):
            task = _read_task(beside, run, defaults, entry, briefs)
            if tasks.setdefault(task.handle, task) is not task:
                raise mistake("an earlier task has that name, and letter case doesn't count")
    tasks = {handle: _after_its_sources(run, task, tasks) for handle, task in tasks.items()}
    return TaskFile(
        path=path,
        name=run,
        branch=top.branch or f"bridge/{run}",
        base=top.base,
        parallel=top.parallel,
        budget=top.budget,
        on_limit=top.on_limit,
        allow_failing_base=top.allow_failing_base,
        defaults=defaults,
        tasks=tasks,
        order=_in_order(path, run, tasks),
        inputs=[path, *briefs],
    )


def mistake(message: str) -> InvalidInput:
    return InvalidInput(ErrorCode.BAD_TASK_FILE, message, "")


@contextmanager
def naming(path: str, task: str | None = None) -> Iterator[None]:
    """Add the file and the task to any mistake. A flag in its message becomes the file's key."""
    try:
        yield
    except InvalidInput as error:
        where = os.path.basename(path) + (f", task {task}" if task else "")
        said = re.sub(r"^--([a-z-]+)", lambda flag: flag[1].replace("-", "_"), error.message)
        raise InvalidInput(ErrorCode.BAD_TASK_FILE, f"{where}: {said}", f"correct {path}") from None


def _read_table(
    caller: Caller, kind: type[Keys], table: Mapping[str, object]
) -> tuple[Keys, Options]:
    """Split a table into its own keys and its launch options, to which its preset is applied."""
    values: dict[str, object] = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_").rstrip("_")
        if name not in kind.model_fields and name not in _OPTION_NAMES:
            raise mistake(f"the key {key!r} {_why_unknown(name, kind)}")
        if name in values:
            raise mistake(f"the key {name} is given twice")
        values[name] = value
    try:
        keys = kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key, expected = str(first["loc"][0]), first.get("ctx", {}).get("error")
        said = f"{key} is {first['input']!r}, but must be {expected}"
        raise mistake(said if expected else f"the key {key} is missing") from None
    given = {_OPTION_NAMES[name]: value for name, value in values.items() if name in _OPTION_NAMES}
    options = with_preset(caller, parse_options(caller, given, LaunchOptions))
    for name in options.keys() & _NOT_FOR_TASKS:
        raise mistake(f"its preset has {name}, which a task can't have")
    if options.get("worktree") is False:
        raise mistake("worktree is false, but every task has a worktree")
    return keys, options


def _why_unknown(name: str, kind: type[BaseModel]) -> str:
    if name in _NOT_FOR_TASKS:
        return "is an option that a task can't have"
    if name in _TopKeys.model_fields:
        return "belongs at the top of the file, above the first [[task]]"
    if name in _TaskKeys.model_fields:
        return "belongs in a [[task]]"
    if name in PARSERS:
        return "is a setting, which belongs in .phanes/bridge.toml"
    return f"is unknown{did_you_mean(name, [*kind.model_fields, *_OPTION_NAMES])}"


def _read_task(
    caller: Caller,
    run: str,
    defaults: Options,
    table: Mapping[str, object],
    briefs: dict[str, str],
) -> Task:
    keys, own = _read_table(caller, _TaskKeys, table)
    handle = f"{run}.{keys.name}".lower()
    if len(handle) > _HANDLE_CHARS:
        raise mistake(
            f"its name is too long: the handle {handle} may have {_HANDLE_CHARS} characters"
        )
    if own.get("check") not in (None, defaults.get("check")):
        raise mistake("it has a check of its own, but a run has one check, at the top of its file")
    if bool(keys.prompt) == bool(keys.file):
        raise mistake("it needs exactly one of the keys prompt and file")
    prompt = (
        _read_brief(caller, keys.file, briefs) if keys.file else prompt_text(caller, keys.prompt)
    )
    after = tuple(dict.fromkeys(f"{run}.{one}".lower() for one in keys.after))
    title, options = keys.title or keys.name, on_top(defaults, own)
    return Task(keys.name, handle, title, prompt, options, after, keys.allow_unchanged)


def _after_its_sources(run: str, task: Task, tasks: Mapping[str, Task]) -> Task:
    """Let `from` and `with` name another task, by its name or its handle. That one comes first."""
    options, after = dict(task.options), list(task.after)

    def in_full(reference: str) -> str:
        name, mark, number = reference.lower().partition("#")
        for handle in (f"{run}.{name}", name):
            if handle in tasks and handle != task.handle:
                after.append(handle)
                return f"{handle}{mark}{number}"
        return reference

    if "from_" in options:
        options["from_"] = in_full(options["from_"])
    if "with_" in options:
        options["with_"] = tuple(map(in_full, options["with_"]))
    return task._replace(options=options, after=tuple(dict.fromkeys(after)))


def _read_brief(caller: Caller, given: str, briefs: dict[str, str]) -> str:
    """Return a prompt's file. `briefs` keeps each one, since many tasks may share it."""
    path = os.path.join(caller.cwd, os.path.expanduser(given))
    if path not in briefs:
        briefs[path] = read_project_file(path, "its file", ErrorCode.BAD_PROMPT)
    if not briefs[path].strip():
        raise mistake(f"its file {path} is empty")
    return briefs[path]


def _run_name(given: object) -> str:
    longest = _HANDLE_CHARS - len(f".{BASE_CHECK}")
    try:
        if len(name := _name(given)) > longest:
            raise ValueError(f"at most {longest} characters")
    except ValueError as expected:
        message = f"the run's name is {given!r}, but must be {expected}"
        raise InvalidInput(ErrorCode.BAD_NAME, message, "give it another with --name") from None
    return name.lower()


def _in_order(path: str, run: str, tasks: Mapping[str, Task]) -> list[str]:
    """Put each task after those that it waits for, and otherwise keep the file's order."""
    for task in tasks.values():
        for missing in (one.removeprefix(f"{run}.") for one in task.after if one not in tasks):
            guess = did_you_mean(missing, (one.name for one in tasks.values()))
            with naming(path, task.name):
                raise mistake(f"after names {missing!r}, which is no task{guess}")
    sorter = graphlib.TopologicalSorter({handle: task.after for handle, task in tasks.items()})
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = [tasks[handle].name for handle in reversed(error.args[1])]
        with naming(path, cycle[0]):
            raise mistake(f"after makes a cycle: {' after '.join(cycle)}") from None
    places = {handle: place for place, handle in enumerate(tasks)}
    ready: list[tuple[int, str]] = []
    order = []
    while sorter.is_active():
        for handle in sorter.get_ready():
            heapq.heappush(ready, (places[handle], handle))
        order.append(heapq.heappop(ready)[1])
        sorter.done(order[-1])
    return order
