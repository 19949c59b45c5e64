"""Identifies the caller of a command: its folder, its environment and its project."""
