"""The supervised process: any program that the bridge runs for a turn.

It is recorded before it starts, and a handle has only one at a time. After its runner's death it is
adopted or ended. Its log is capped, and it ends together with its descendants. This package knows
nothing about what the program does: `invocation/kinds.py` lists the kinds.
"""
