"""A code with its meaning. A code equals its plain string."""

from enum import StrEnum
from typing import Self


class Code(StrEnum):
    meaning: str

    def __new__(cls, value: str, meaning: str = "") -> Self:
        code = str.__new__(cls, value)
        code._value_ = value
        code.meaning = meaning
        return code

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        """Read a code that is no longer listed, since a stored turn keeps the codes that it had."""
        if not isinstance(value, str):
            return None
        code = str.__new__(cls, value)
        code._name_, code._value_, code.meaning = value.upper(), value, ""
        return code
