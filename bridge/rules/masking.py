"""Keeping secrets out of what is shown or recorded."""

import re
from collections.abc import Mapping, Sequence

from bridge.rules.profile import Profile

MASK = "***"
_SECRET_WORDS = ("key", "token", "secret", "passwd", "password", "credential", "authorization")
_SECRET_FORMS = (
    r"(\bsk-)[\w-]{8,}",
    r"(\b(?:bearer|basic) )[\w.~+/=-]{12,}",
    r"(://[^/\s:@]{1,64}:)[^/\s@]+(?=@)",
    rf"((?:{'|'.join(_SECRET_WORDS)}|credentials)(?:=[\"']?|[\"']\s*:\s*[\"']))[^\s\"'&]+",
    r"((?:x-api-key|authorization):\s*)[^\"'\n]+",
)
_SHORTEST_SECRET = 8  # masking every "1" or "true" would leave nothing to read


def secrets_of(env: Mapping[str, str], profile: Profile | None = None) -> list[str]:
    """The values that must not be shown: secret variables, and JSON given inline as a flag."""
    flags, set_by_it = (
        (profile.flags, profile.claude_settings.get("env", {})) if profile else ([], {})
    )
    variables = [*env.items(), *set_by_it.items()]
    named = [str(v) for name, v in variables if any(w in name.lower() for w in _SECRET_WORDS)]
    inline = [flag[flag.index("{") :] for flag in flags if re.match(r"(--[\w-]+=)?\s*\{", flag)]
    return [secret for secret in inline + named if len(secret) >= _SHORTEST_SECRET]


def mask(text: str, secrets: Sequence[str] = ()) -> str:
    """`text` without the given secrets, or anything that has the look of one."""
    for secret in secrets:
        text = text.replace(secret, MASK)
    for form in _SECRET_FORMS if text else ():  # compiling them would cost each turn 3 ms
        text = re.sub(form, rf"\1{MASK}", text, flags=re.I)
    return text
