"""Masks secrets, such as API keys, in text that is shown or recorded."""

import json
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from bridge.model.profile import Profile
from bridge.util.values import with_texts

MASK = "***"
_SECRET_WORDS = ("key", "token", "secret", "passwd", "password", "credential", "authorization")
_SECRET_NAME_ENDS = ("_pass", "_passphrase", "_pwd", "_pat", "_cookie", "_headers")
_URL_PASSWORD = r"(://[^/\s:@]{0,64}:)[^/\s@]+(?=@)"
# How the tokens of GitHub, GitLab, Slack, Stripe, npm, PyPI, Hugging Face, AWS and Google begin.
_TOKEN_STARTS = (
    *("ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xoxb-", "xoxp-"),
    *("sk_live_", "rk_live_", "npm_", "pypi-", "hf_", "akia", "aiza"),
)
_SECRET_FORMS = (
    rf"(\b(?:{'|'.join(_TOKEN_STARTS)}))(?=[\w-]{{0,80}}\d)[\w-]{{16,}}",
    r"(\bsk-)[\w-]{8,}",
    r"(\b(?:bearer|basic) )[\w.~+/=-]{12,}",
    _URL_PASSWORD,
    # These stop at a shell's operators, so that no command is hidden from whoever approves it.
    r"((?:password|passwd|secret) ?[=:] ?[\"'])[^\n\"'$`;&|<>]{1,200}(?=[\"'])",
    r"(?-i:((?:PASSWORD|SECRET\w{0,40}|_PASS|_PAT|_PWD)(?:=|: )[\"']?))[^\s\"'$`;&|<>]+",
    r"(?-i:(\b(?:mysql\w{0,9} [^\n|;]{0,200}?(?<= )-p|sshpass -p ?)[\"']?))[^\s\"'$`;&|<>]+",
    r"(BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s)[A-Za-z0-9+/=\s]{16,}",
    rf"((?:{'|'.join(_SECRET_WORDS)}|credentials)(?:=[\"']?|[\"']\s*:\s*[\"']))[^\s\"'&]+",
    r"((?:api-key|authorization|-token|cookie):\s*)[^\"'\n]+",
    r"(--[\w-]{0,40}(?:token|password|secret|api-key) +[\"']?)[^\s\"'-][^\s\"']*",
    r"(\bcurl\b[^\n|;]{0,500}? (?:-u|--user) ?[\"']?[^\s:\"']{1,64}:)[^\s\"']+",
)
_ANTHROPIC_KEY = r"(sk-ant-)[\w-]{8,}"
_TELLTALES = (
    *(*_SECRET_WORDS, *_SECRET_NAME_ENDS, *_TOKEN_STARTS),
    *("sk-", "bearer ", "basic ", "://", "cookie", "curl", "mysql", "sshpass"),
)
_CHECKSUM_BITS = 0xFFFFFF
_WORD_START = rb"(?<![A-Za-z0-9])\S"
_SEARCHED_AT_EVERY_BYTE = 64 * 1024  # In a longer text, a marked secret must start a word.
_SHORTEST_SECRET = 8  # Masking every "1" or "true" would make a text unreadable.


class Mark(NamedTuple):
    """A secret's length and short checksum, which can find it in a text without revealing it."""

    length: int
    checksum: int


Secret = str | Mark


def mark_of(secret: str) -> Mark:
    data = secret.encode(errors="replace")
    return Mark(len(data), zlib.crc32(data) & _CHECKSUM_BITS)


def secret_variables(variables: Mapping[str, object]) -> list[str]:
    """Return the values of the secret variables, longest first.

    Each value is also returned as it would appear in JSON and on a single line.
    """
    values = [str(value) for name, value in variables.items() if _is_secret(name, str(value))]
    in_json = [json.dumps(value, ensure_ascii=False)[1:-1] for value in values]
    on_one_line = [" ".join(value.split()) for value in values]
    spellings = dict.fromkeys([*values, *in_json, *on_one_line])
    return sorted((one for one in spellings if len(one) >= _SHORTEST_SECRET), key=len, reverse=True)


def secrets_of(
    env: Mapping[str, str],
    profile: Profile | None = None,
    marks: Sequence[Mark] = (),
    more: Sequence[str] = (),
) -> list[Secret]:
    """Return the secrets to mask: secret variables, and JSON that was given inline as a flag.

    `marks` stands for the secrets of another process's environment, whose values are not known
    here. `more` holds any other values that are known to be secret.
    """
    known = [*secret_variables(env), *more]
    if profile:
        flags = (flag for flag in profile.flags if re.match(r"(--[\w-]+=)?\s*\{", flag))
        inline = [flag[flag.index("{") :] for flag in flags]
        known += [one for one in inline if len(one) >= _SHORTEST_SECRET]
        known += [secret for one in inline for secret in _secrets_in_json(one)]
        known += secret_variables(profile.claude_settings.get("env", {}))
    foreign = set(marks) - set(map(mark_of, known))
    # The longest come first, because one secret may contain another.
    return sorted([*known, *foreign], key=_length, reverse=True)


def without(text: str, secrets: Sequence[Secret]) -> str:
    """Replace the given secrets in a text with the mask."""
    for secret in secrets:
        values = _forms_in(text, secret) if isinstance(secret, str) else _marked_in(text, secret)
        for value in values:
            text = text.replace(value, MASK)
    return text


def mask(text: str, secrets: Sequence[Secret] = ()) -> str:
    """Replace the given secrets, and anything else that looks like a secret, with the mask."""
    text = without(text, secrets)
    lowered = text.lower()
    if not any(word in lowered for word in _TELLTALES):  # Most texts need none of the patterns.
        return text
    for form in _SECRET_FORMS:
        text = re.sub(form, rf"\1{MASK}", text, flags=re.I)
    return text


def mask_answer(value: Any, secrets: Sequence[Secret]) -> Any:
    """Mask the given secrets and Anthropic's keys in an answer, which is text or JSON data.

    An answer is often code, where much that looks like a secret is none.
    """
    return with_texts(
        value, lambda text: re.sub(_ANTHROPIC_KEY, rf"\1{MASK}", without(text, secrets))
    )


def mask_input(value: Any, secrets: Sequence[Secret]) -> Any:
    """Mask every text in a tool call's input. A text under a secret's name is masked whole."""
    if isinstance(value, dict):
        return {
            mask(key, secrets): (
                MASK if isinstance(item, str) and _is_secret(key, "") else mask_input(item, secrets)
            )
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [mask_input(item, secrets) for item in value]
    return mask(value, secrets) if isinstance(value, str) else value


def _secrets_in_json(text: str) -> list[str]:
    """Return the values that have a secret's name, such as an MCP server's token or header."""
    found: list[str] = []

    def note(members: dict[str, Any]) -> None:
        texts = {name: value for name, value in members.items() if isinstance(value, str)}
        tokens = {name: re.sub(r"(?i)^(bearer|basic) ", "", one) for name, one in texts.items()}
        found.extend(secret_variables(tokens))

    with suppress(ValueError, RecursionError):
        json.loads(text, object_hook=note)
    return found


def _is_secret(name: str, value: str) -> bool:
    name = name.lower()
    named = any(word in name for word in _SECRET_WORDS) or name.endswith(_SECRET_NAME_ENDS)
    return named or ("@" in value and bool(re.search(_URL_PASSWORD, value)))


def _length(secret: Secret) -> int:
    return len(secret) if isinstance(secret, str) else secret.length


def _forms_in(text: str, secret: str) -> list[str]:
    """Return the secret, and any start of it that remains where the text was shortened."""
    parts = [part for part in text.split("…")[:-1] if secret[:_SHORTEST_SECRET] in part]
    ends = (
        part[-size:]
        for part in parts
        for size in range(min(len(part), len(secret)), _SHORTEST_SECRET - 1, -1)
    )
    return [secret, *(f"{end}…" for end in ends if secret.startswith(end))]


def _marked_in(text: str, mark: Mark) -> list[str]:
    data = text.encode(errors="replace")
    starts: Iterable[int] = range(len(data) - mark.length + 1)
    if len(data) > _SEARCHED_AT_EVERY_BYTE:
        starts = (word.start() for word in re.finditer(_WORD_START, data))
    pieces = (data[at : at + mark.length] for at in starts)
    found = {piece for piece in pieces if zlib.crc32(piece) & _CHECKSUM_BITS == mark.checksum}
    return [piece.decode(errors="replace") for piece in found]
