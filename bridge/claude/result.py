"""Reading what `claude -p --output-format json` printed."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any

import orjson
from pydantic import (
    BaseModel,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)
from pydantic_core import PydanticUseDefault

from bridge.claude import entries
from bridge.rules.text import mend
from bridge.rules.usage import Spend, Usage

MAX_RESULT_BYTES = 256 * 1024 * 1024
_MAX_CANDIDATES = 200
_OPENING = r'(?m)^[^\n]*?((?:\[\s{0,80})?\{\s{0,80}")'


class Result(BaseModel):
    """The keys that we use. One of an unexpected type reads as absent, and costs no answer."""

    is_error: bool | None = None
    subtype: str = ""
    terminal_reason: str = ""
    api_error_status: Annotated[int | None, Field(ge=100, le=999)] = None
    num_turns: int | None = None
    session_id: str | None = None
    result: str = ""
    earlier_results: list[str] = []
    structured_output: Any = None
    errors: list[str] = []
    permission_denials: list[dict[str, Any]] = []
    total_cost_usd: Annotated[float | None, Field(ge=0, le=entries.MAX_COUNT)] = None
    usage: dict[str, Any] = {}
    by_model: Annotated[dict[str, Any], Field(alias="modelUsage")] = {}

    @field_validator("*", mode="wrap")
    @classmethod
    def _or_default(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(value)
        except ValidationError:
            raise PydanticUseDefault from None

    @property
    def failed(self) -> bool:
        return self.subtype != "success" if self.is_error is None else self.is_error

    @property
    def answer(self) -> str:
        """A background task that ends after the answer runs another turn, and displaces it."""
        last = self.result
        if not last and self.structured_output is not None:
            last = json.dumps(self.structured_output, ensure_ascii=False)
        return "\n\n".join(filter(None, [*self.earlier_results, last]))

    @property
    def own_usage(self) -> Usage:
        """The main thread's tokens in this invocation."""
        return entries.request_usage({"message": {"usage": self.usage}})

    @property
    def spend(self) -> Spend:
        """Subagents included; on newer versions, the session's earlier invocations too."""
        return Spend(entries.models_usage(self.by_model), self.total_cost_usd)

    def context_window(self, model: str | None) -> int | None:
        """That model's window, or the widest on record if it has none."""
        windows = {
            name: int(
                entries.number(entries.field(self.by_model, dict, name), "contextWindow") or 0
            )
            for name in self.by_model
        }
        own = [size for name, size in windows.items() if model and plain_model(name) == model]
        return max(own or windows.values(), default=0) or None

    def with_window_mark(self, model: str | None) -> str | None:
        """That model's name as in `claude-opus-5[1m]`, if it ran with a widened window."""
        marked = (name for name in self.by_model if re.fullmatch(r"\w[\w.:@/-]*\[\w+\]", name))
        return next((name for name in marked if plain_model(name) == model), None)


def plain_model(name: str) -> str:
    """A model's name without a window mark or a date."""
    return re.sub(r"(-\d{8})?(\[\w+\])?$", "", name, count=1)


def read_result(path: str) -> Result | None:
    """The result in a file, or None if there is no whole one."""
    try:
        with open(path, "rb") as file:
            data = file.read() if entries.size_of(path) <= MAX_RESULT_BYTES else b""
    except FileNotFoundError:
        return None
    return parse_result(data)


def parse_result(data: bytes) -> Result | None:
    for value in _values(data):
        for item in reversed(value) if isinstance(value, list) else [value]:
            if isinstance(item, dict) and _is_result(item):
                return Result.model_validate(item)
    return None


def _is_result(item: dict[str, Any]) -> bool:
    return item.get("type", "result") == "result" and bool({"is_error", "subtype"} & item.keys())


def _values(data: bytes) -> Iterator[object]:
    """The JSON values in the output, last first, whatever stands around them."""
    with suppress(orjson.JSONDecodeError):
        yield orjson.loads(data)
        return
    text = data.decode(errors="replace")
    # Only the first opening on a line: one further in could be a tool's input, in a cut result.
    openings = [match.start(1) for match in islice(re.finditer(_OPENING, text), 100_000)]
    decoder = json.JSONDecoder(strict=False)
    for start in openings[: -_MAX_CANDIDATES - 1 : -1] + openings[:1]:
        with suppress(ValueError, RecursionError):
            yield _mended(decoder.raw_decode(text, start)[0])


def _mended(value: Any) -> Any:
    if isinstance(value, dict):
        return {mend(key): _mended(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_mended(item) for item in value]
    return mend(value) if isinstance(value, str) else value
