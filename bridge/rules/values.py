"""Values as JSON takes them."""

from typing import Any


def plain(value: Any) -> Any:
    """`value` with each named tuple and dataclass in it made a dict."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "__dataclass_fields__"):
        value = vars(value)
    if isinstance(value, dict):
        return {name: plain(field) for name, field in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value
