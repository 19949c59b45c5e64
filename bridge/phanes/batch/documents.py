"""What plans and reports have in common: JSON that a model or a person wrote, often amid prose."""

import json
import re
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from bridge.model.errors import did_you_mean
from bridge.util.text import replace_surrogates

OBJECT_OPENING = re.compile(r'\{\s*"')
_MAX_SEARCHED = 2 * 10**9  # To give a fault's line, `json` searches all the text before it.
_TYPO_CLOSENESS = 0.8
_STEMS = {"secur": "security", "depend": "needs"}


class Document(BaseModel):
    """Keys are read in any letter case, null is absent, and keys that we don't know are kept."""

    model_config = ConfigDict(extra="allow", str_strip_whitespace=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _plain_keys(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        plain = {plain_word(key): value for key, value in data.items() if value is not None}
        if len(plain) < sum(value is not None for value in data.values()):
            raise ValueError("gives one key twice")
        return plain

    def typos(self) -> Iterator[str]:
        """Its unknown keys that are nearly a known one: `securty` must not switch a review off."""
        unset = type(self).model_fields.keys() - self.model_fields_set
        for key in self.model_extra or {}:
            meant = next((name for stem, name in _STEMS.items() if stem in key), key)
            if guess := did_you_mean(meant, unset, _TYPO_CLOSENESS):
                yield f"{key}: no such field{guess}"


def plain_word(word: str) -> str:
    return re.sub(r"[\s-]+", "_", word.strip().lower())


def step_named(word: str, ids: Collection[str]) -> str:
    """The id that "Step 2.1" stands for."""
    word = word.strip()
    return word if word in ids else re.sub(r"(?i)^step[\s_-]*", "", word)


def objects(text: str) -> Iterator[tuple[dict[str, Any] | ValueError, int]]:
    """Each outermost JSON object in the text, or why what opens like one is none; and its end."""
    repeated: list[str] = []
    # Step 2.10 is not step 2.1, so a number with a point stays as it was written.
    decoder = json.JSONDecoder(
        parse_float=str, object_pairs_hook=partial(_pairs, repeated), strict=False
    )
    at, searched = 0, 0
    while found := OBJECT_OPENING.search(text, at):
        repeated.clear()
        try:
            value, at = decoder.raw_decode(text, found.start())
            if repeated:
                value = ValueError(f"the key {repeated[0]!r} has two values")
            yield value, at
        except json.JSONDecodeError as error:
            # A quote left open in the prose runs on over the brace of the next real object.
            at = max(text.rfind("{", found.end(), error.pos), found.end())
            yield ValueError(str(error)), at
            if (searched := searched + error.pos) > _MAX_SEARCHED:
                yield ValueError("too much of it is not JSON"), at
                return
        except (ValueError, RecursionError) as error:  # nothing shows where this object ends
            yield ValueError(str(error)), found.end()
            return


def fault_in(error: ValidationError) -> str:
    """The first fault, as `field: what is wrong`."""
    first = error.errors()[0]
    where = ".".join(str(part) for part in first["loc"])
    problem = (
        "is missing" if first["type"] == "missing" else first["msg"].removeprefix("Value error, ")
    )
    if first["type"] == "model_type":
        problem = "must be an object"
    return f"{where}: {problem}" if where else problem


def _pairs(repeated: list[str], pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build an object. A key with two values is only noted, so that nothing is parsed twice."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(replace_surrogates(key), value) != value:
            repeated.append(key)
    return found
