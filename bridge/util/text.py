"""Decoding users' files, and making text safe to encode and to show."""

import json
import re

# C0 and C1 controls except tab and newline, the bidirectional overrides, and lone surrogates.
_UNSAFE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def text_and_encoding(data: bytes, errors: str = "strict") -> tuple[str, str]:
    """Decode UTF-8, UTF-16 or UTF-32. Returns the text without its BOM, and the encoding's name."""
    encoding = json.detect_encoding(data)
    return data.decode(encoding, errors), encoding


def decode(data: bytes) -> str:
    """Return the text of a user's file. Raises ValueError with the cause if it is not text.

    A file saved with CRLF or CR throughout gets LF. Mixed line ends are content, and are kept.
    """
    try:
        text, _ = text_and_encoding(data)
    except UnicodeDecodeError as error:
        raise ValueError(
            f"is not valid {error.encoding.upper()} (byte {error.start}); save it as UTF-8"
        ) from None
    if "\0" in text:
        raise ValueError("holds NUL bytes, so it is not text; save it as UTF-8")
    if "\n" not in text:
        return text.replace("\r", "\n")
    return text.replace("\r\n", "\n") if text.count("\r\n") == text.count("\n") else text


def is_encodable(text: str) -> bool:
    """True if `text` has no lone surrogates, which stand for bytes that were not UTF-8."""
    if text.isascii():
        return True
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def replace_surrogates(text: str) -> str:
    """Replace each lone surrogate with U+FFFD, so that any encoder accepts the text."""
    if is_encodable(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def inert(text: str) -> str:
    """Escape every character that could control a terminal."""
    if text.replace("\n", "").isprintable():
        return text
    return re.sub(_UNSAFE, lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int) -> str:
    """Return the start of `text` on one line of at most `width` characters."""
    line = " ".join(text.split(maxsplit=width)[:width])
    return line if len(line) <= width else line[: width - 1] + "…"


def without_middle(text: str, width: int) -> str:
    """Return `text` in at most `width` characters, keeping its start and its end."""
    half = (width - 1) // 2
    return text if len(text) <= width else f"{text[:half]}…{text[-half:]}"
