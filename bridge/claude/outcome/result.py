"""Parses the result that `claude -p --output-format json` prints.

pydantic is not used here, because every turn would have to wait for its slow import.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from bridge.claude.transcript import entries
from bridge.claude.transcript.entries import Entry, field, number
from bridge.model.usage import Spend, Usage
from bridge.util.text import replace_surrogates
from bridge.util.values import is_too_deep, with_texts

MAX_RESULT_BYTES = 256 * 1024 * 1024
_MAX_CANDIDATES = 200
_MODEL_ID = re.compile(r"\w[\w.:@/-]{0,300}(\[\w+\])?")
_MODEL_SUFFIX = re.compile(r"(-\d{8})?(\[\w+\])?$")
_OPENING = r'(?m)^[^\n]*?((?:\[\s{0,80})?\{\s{0,80}")'


class Result(NamedTuple):
    """The keys of a result that the bridge uses.

    A key of an unexpected type is treated as absent, so that it can't make an answer unreadable.
    """

    is_error: bool | None
    subtype: str
    terminal_reason: str
    stop_reason: str
    api_error: str
    api_error_status: int | None
    num_turns: float | None
    session_id: str
    result: str
    earlier_results: list[str]
    structured_output: Any
    errors: list[str]
    permission_denials: list[Entry]
    total_cost_usd: float | None
    usage: Entry
    by_model: Entry

    @property
    def failed(self) -> bool:
        succeeded = self.subtype == "success" or (self.is_error is False and not self.subtype)
        return bool(self.is_error or self.api_error or not succeeded)

    @property
    def answer(self) -> str:
        """The answer, including earlier results.

        A background task that ends after the answer runs another turn, whose text replaces
        `result`.
        """
        last = self.result
        if not last and self.structured_output is not None:
            last = json.dumps(self.structured_output, ensure_ascii=False)
        return "\n\n".join(filter(None, [*self.earlier_results, last]))

    @property
    def own_usage(self) -> Usage:
        """The tokens that this invocation used, without its subagents."""
        return entries.request_usage({"message": {"usage": self.usage}})

    @property
    def spend(self) -> Spend:
        """The tokens and cost, including subagents.

        Newer versions of `claude` also include the session's earlier invocations.
        """
        cost = None if self._has_no_token_counts else self.total_cost_usd
        return Spend(entries.models_usage(self.by_model), cost)

    @property
    def _has_no_token_counts(self) -> bool:
        """True if the model replied and the API counted no input, as some gateways do."""
        replied = self.num_turns and (not self.failed or self.subtype == "error_max_turns")
        return bool(replied and self.usage and not self.own_usage.context)

    def context_window(self, model: str | None) -> int | None:
        """Return the model's context window, or the largest in the result if it isn't listed."""
        windows = {
            name: int(number(field(self.by_model, dict, name), "contextWindow") or 0)
            for name in self.by_model
        }
        own = [size for name, size in windows.items() if model and plain_model(name) == model]
        return max(own or windows.values(), default=0) or None

    def model_id(self, model: str | None) -> str | None:
        """Return the name under which `claude` asked for that model, or None if that is unclear.

        It keeps a date, a provider's prefix and a context window mark, as in `claude-opus-5[1m]`.
        """
        names = [name for name in self.by_model if _MODEL_ID.fullmatch(name)]
        if len(self.by_model) > 1:
            names = [name for name in names if model and model in name]
            names.sort(key=lambda name: (plain_model(name) != model, "[" not in name))
        return names[0] if names else None


def plain_model(name: str) -> str:
    """Return a model's name without a date or a context window mark such as `[1m]`."""
    return _MODEL_SUFFIX.sub("", name, count=1)


def read_result(path: str) -> Result | None:
    """Return the result in a file, or None if the file holds no complete result."""
    try:
        with open(path, "rb") as file:
            data = file.read() if entries.size_of(path) <= MAX_RESULT_BYTES else b""
    except FileNotFoundError:
        return None
    return parse_result(data)


def parse_result(data: bytes) -> Result | None:
    """Return the last result in the output of `claude`, or None if there is none."""
    for value in _values(data):
        for item in reversed(value) if isinstance(value, list) else [value]:
            if isinstance(item, dict) and _is_result(item):
                return None if is_too_deep(item) else _as_result(item)
    return None


def _is_result(item: dict[str, Any]) -> bool:
    return item.get("type", "result") == "result" and bool({"is_error", "subtype"} & item.keys())


def _as_result(item: Entry) -> Result:
    def texts(key: str) -> list[str]:
        return [text for text in field(item, list, key) if isinstance(text, str)]

    return Result(
        is_error=flag if isinstance(flag := item.get("is_error"), bool) else None,
        subtype=field(item, str, "subtype"),
        terminal_reason=field(item, str, "terminal_reason"),
        stop_reason=field(item, str, "stop_reason"),
        api_error=field(item, str, "api_error"),
        api_error_status=field(item, int, "api_error_status") or None,
        num_turns=number(item, "num_turns"),
        session_id=field(item, str, "session_id"),
        result=field(item, str, "result"),
        earlier_results=texts("earlier_results"),
        structured_output=item.get("structured_output"),
        errors=texts("errors"),
        permission_denials=field(item, list, "permission_denials"),
        total_cost_usd=number(item, "total_cost_usd"),
        usage=field(item, dict, "usage"),
        by_model=field(item, dict, "modelUsage"),
    )


def _values(data: bytes) -> Iterator[object]:
    """Yield the JSON values in the output, last first, ignoring any text around them."""
    text = data.decode(errors="replace")
    with suppress(ValueError, RecursionError):
        yield with_texts(json.loads(text), replace_surrogates)
        return
    # Only the first opening brace on a line is tried. In a truncated result, a later brace could
    # start a tool's input, which might look like a result.
    openings = [match.start(1) for match in islice(re.finditer(_OPENING, text), 100_000)]
    decoder = json.JSONDecoder(strict=False)
    for start in openings[: -_MAX_CANDIDATES - 1 : -1] + openings[:1]:
        with suppress(ValueError, RecursionError):
            yield with_texts(decoder.raw_decode(text, start)[0], replace_surrogates)
