"""Reading users' input files, and reading and writing the bridge's own files."""

import errno
import json
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from typing import Any

from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput
from bridge.util.atomic_write import write_whole
from bridge.util.bounded_read import MIB, read_path
from bridge.util.text import decode

MAX_INPUT_BYTES = 8 * MIB
_MAX_DOTS = 200  # tomllib's memory grows with the square of a dotted key's parts
_KEY_PART = r"""\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""


def read_input(path: str, what: str, code: ErrorCode) -> str:
    """Return the text of a file that a caller named, or raise InvalidInput with the cause."""
    return input_text(lambda: read_path(path, MAX_INPUT_BYTES, True), f"{what} {path}", code)


def read_project_file(path: str, what: str, code: ErrorCode, limit: int = MAX_INPUT_BYTES) -> str:
    """Like `read_input`, for a file that the bridge finds by itself. It can't be a pipe."""
    return input_text(lambda: read_path(path, limit), f"{what} {path}", code)


def read_toml(path: str, what: str, code: ErrorCode, limit: int) -> dict[str, Any]:
    import tomllib

    text = read_project_file(path, what, code, limit)
    try:
        if long_key := re.search(f"(?:{_KEY_PART}){{{_MAX_DOTS}}}", text):
            number = text.count("\n", 0, long_key.start()) + 1
            raise ValueError(f"line {number} has over {_MAX_DOTS} dots")
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(code, f"{path} is not valid TOML: {error}", f"correct {path}") from None


def input_text(read: Callable[[], bytes], what: str, code: ErrorCode) -> str:
    """Return the text that `read` gives, or raise InvalidInput with the cause."""
    try:
        return decode(read())
    except OSError as error:
        remedy = "shorten it" if error.errno == errno.EFBIG else "check the path"
        message = f"can't read {what}: {error.strerror}"
        raise InvalidInput(code, message, f"{remedy} and run the command again") from None
    except ValueError as cause:
        raise InvalidInput(code, f"{what} {cause}", "convert it, and try again") from None


def read_text(path: str, limit: int = -1) -> str:
    """Return the text of one of the bridge's own files, or of its first `limit` bytes."""
    with open(path, "rb") as file:
        return file.read(limit).decode(errors="replace")


def read_end(path: str, limit: int = 4096) -> str:
    """Return the last whole lines within `limit` bytes, or nothing if the file is missing."""
    try:
        with open(path, "rb") as file:
            start = file.seek(max(os.fstat(file.fileno()).st_size - limit, 0))
            text = file.read(limit).decode(errors="replace").strip()
    except FileNotFoundError:
        return ""
    return text.split("\n", 1)[-1] if start else text


def write_new(path: str, data: bytes) -> None:
    """Write a temporary file for a running process. It need not survive a power cut."""
    write_whole(path, data, durable=False)


def publish(path: str, data: bytes | Iterable[bytes]) -> None:
    """Write a file of the user's project, with the usual permissions. It must hold no secret."""
    write_whole(path, data, 0o666)


def set_aside(path: str) -> None:
    """Rename an existing file to `NAME.N.bak`, so that writing to its path loses nothing."""
    if os.path.exists(path):
        spare = next(name for n in count(1) if not os.path.lexists(name := f"{path}.{n}.bak"))
        with suppress(OSError):  # publishing will fail too, and say why
            os.rename(path, spare)


def read_json(path: str) -> dict[str, Any]:
    """Return the JSON object in a project's file, or an empty dict if the file is missing."""
    if not os.path.exists(path):
        return {}
    try:
        value = json.loads(read_project_file(path, "the file", ErrorCode.BAD_FILE))
    except (ValueError, RecursionError) as error:
        raise InvalidInput(
            ErrorCode.BAD_FILE, f"{path} is not valid JSON: {error}", "correct it"
        ) from None
    return value if isinstance(value, dict) else {}
