"""The runner's entry point: `python -m bridge.runner ROOT HANDLE_ID`."""

import sys

from bridge.runner.loop import main

main(sys.argv[1:])
