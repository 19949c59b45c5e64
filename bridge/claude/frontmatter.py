"""Whether Claude Code can parse an agent's frontmatter. It skips the file in silence if not.

It takes the text up to the first `---`, wherever that stands, as YAML. If that fails, it tries once
more with the doubtful one-line values in quotes, which it can't do on a line that ends in CR.
"""

import json
import re

import yaml

_ONE_LINE_VALUE = r"(?m)^([A-Za-z_-]+):[ \t]+([^\r\n]+)$"
_DOUBTFUL = r"[{}\[\]*&#!|>%@`]|: "


def syntax_fault(frontmatter: str) -> str | None:
    text, cut, rest = frontmatter.partition("---")
    if cut and re.search(r"\n\w", rest):
        return "a --- inside the frontmatter ends it early"
    fault = _yaml_fault(text)
    return fault and _yaml_fault(re.sub(_ONE_LINE_VALUE, _quoted, text)) and fault


def _quoted(line: re.Match[str]) -> str:
    key, value = line.groups()
    in_quotes = value[0] == value[-1] and value[0] in "\"'"
    return (
        line[0] if in_quotes or not re.search(_DOUBTFUL, value) else f"{key}: {json.dumps(value)}"
    )


def _yaml_fault(text: str) -> str | None:
    try:
        yaml.compose(re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), text), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        return f"line {mark.line + 2 if mark else '?'} is not valid YAML ({error.problem})"
    except (yaml.YAMLError, RecursionError):
        return "its frontmatter is not valid YAML"
    return None
