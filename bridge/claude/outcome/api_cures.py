"""The hints for the API errors that no retry alone can cure."""

import re

from bridge.model.hints import Hint, advise

TOO_LONG = (
    r"\b(?:prompt|input|request|conversation|context|messages?)(?: \w+)? (?:is |was |are )?"
    r"too (?:long|large|big)|context[ _-]?(?:length|window|size|limit|overflow)"
    r"|(?:input|prompt|sequence)[ _](?:length|tokens?)\b.{0,80}(?:exceed|should be|must|longer)"
    r"|max(?:imum)?[ _](?:allowed )?(?:input|prompt|model|sequence)[ _](?:len|tokens)"
    r"|too many (?:input |prompt |total )?tokens|model(?:'s)? token limit|`inputs` (?:tokens|must)"
    r"|reduce the length of the (?:messages|prompt|input)"
)
_NO_SUCH_MODEL = (
    r"issue with the selected model|invalid model|model identifier is invalid|unknown model"
    r"|\bmodel\b.{0,80}\b(?:not found|not exist|not available)|not_found_error.{0,40}\bmodel\b"
)


def cure(message: str, handle: str) -> Hint | None:
    """Return the hint for a model that doesn't exist, or for a prompt that is too long.

    A session that has grown too long is replaced before its turn fails, so the prompt is the cause.
    """
    if re.search(_NO_SUCH_MODEL, message, re.I):
        words = "run {} with a model that you can use, then {}"
        return advise(words, ["set", handle, "--model", "MODEL"], ["retry", handle])
    if re.search(TOO_LONG, message, re.I):
        words = "shorten the prompt, as by naming a file for the worker to read; then run {}"
        return advise(words, ["resume", handle, "PROMPT"])
    return None
