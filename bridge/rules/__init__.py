"""Pure functions and frozen values. Nothing here touches a file, a process or the clock.

The values are named tuples: a frozen dataclass takes 1 to 3 ms to define, at every command.
"""
