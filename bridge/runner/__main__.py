"""The runner's entry point: `python -m bridge.runner ROOT HANDLE_ID`."""

import gc
import os
import sys

gc.disable()  # The imports leave no garbage, so a collection among them is wasted.
from bridge.runner.loop import main  # noqa: E402

gc.freeze()
gc.enable()
main(sys.argv[1:])
os._exit(0)  # Python's own exit would take every module apart, while a command reads the answer.
