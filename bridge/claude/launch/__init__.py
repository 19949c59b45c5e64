"""How `claude` is started: its flags, permissions and hooks, and the checks before a launch."""
