import json

from tests.support.surface import surface
from tests.support.workspace import SAMPLES


def test_every_released_flag_json_key_and_python_name_is_still_there(bridge):
    released = json.loads((SAMPLES / "released.json").read_text())
    for part, names in surface(bridge).items():
        assert len(released[part]) > 100
        assert set(released[part]) - set(names) == set()
