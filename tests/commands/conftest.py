import pytest

from tests.support.workspace import json_lines


@pytest.fixture
def told(bridge):
    """The events that the notify command has had."""
    heard = bridge.home / "heard"
    bridge.env["PHANES_BRIDGE_NOTIFY"] = f"cat >> {heard}"
    return lambda: json_lines(heard)
