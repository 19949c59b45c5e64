import json

import pytest


@pytest.fixture
def told(bridge):
    """The events that the notify command has had."""
    heard = bridge.home / "heard"
    bridge.env["PHANES_BRIDGE_NOTIFY"] = f"cat >> {heard}"
    return lambda: (
        [json.loads(line) for line in heard.read_text().splitlines()] if heard.exists() else []
    )
