"""Pure functions and frozen values. Nothing here touches a file, a process or the clock."""
