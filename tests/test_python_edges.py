"""The Python API and `set`, on inputs at their edges."""

import pytest

from bridge import AsyncBridge, Bridge, InvalidInput


@pytest.mark.parametrize(("method", "what"), [("approve", 1), ("deny", 1), ("tell", "Stop")])
async def test_a_bad_wait_for_is_refused_before_anything_is_sent(tmp_path, method, what):
    with pytest.raises(InvalidInput, match="wait_for is 'soon'"):
        getattr(Bridge(tmp_path, env={}), method)("tester", what, wait_for="soon")
    with pytest.raises(InvalidInput, match="wait_for is 'soon'"):
        await getattr(AsyncBridge(tmp_path, env={}), method)("tester", what, wait_for="soon")
