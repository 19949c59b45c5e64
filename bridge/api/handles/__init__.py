"""The commands that act on a handle, from `set` to `close`."""
