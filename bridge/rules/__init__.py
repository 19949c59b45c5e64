"""The bridge's decisions, as pure functions. None touches a file, a process or the clock."""
