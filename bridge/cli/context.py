"""This run of the program: who is calling, and the options that its printing must heed."""

import gc
import os

from bridge.callers.caller import Caller, locate
from bridge.claude.shell_tool_timeout import default_wait
from bridge.model import parsing
from bridge.store.config import load_settings


class Given:
    """Filled in as the command line is read."""

    def __init__(self) -> None:
        self.project: str | None = None
        self.wait_for: str | None = None
        self.max_bytes: int | None = None
        self.strict = False
        self.leaves_stdin = False
        """The prompt came from elsewhere."""
        self.empty_inputs: list[str] = []

    def take_project(self, value: str | None) -> None:
        self.project = value or self.project

    def take_wait_for(self, value: str | None) -> float:
        """The bound of a wait, in seconds."""
        self.wait_for = value
        if value is None:
            return default_wait(os.environ)
        return parsing.checked("--wait-for", value, parsing.seconds)

    def take_max_bytes(self, value: str | None) -> None:
        if value is not None:
            self.max_bytes = parsing.checked("--max-bytes", value, parsing.whole_number(0))

    def take_strict(self, value: bool) -> None:
        self.strict = value


given = Given()


def wants_wait(wait: bool) -> bool:
    """`--wait-for` or `--max-bytes` alone means `--wait` too."""
    return wait or given.wait_for is not None or given.max_bytes is not None


def caller() -> Caller:
    """Who runs this command. A bad setting is refused here, whichever command it is."""
    found = unchecked_caller()
    load_settings(found.project, found.env)
    return found


def unchecked_caller() -> Caller:
    """For the commands that must work in a broken project: `doctor`, `why` and `stop`."""
    gc.freeze()
    gc.enable()  # `main` has held it off for the imports
    return locate(given.project, None, os.environ)
