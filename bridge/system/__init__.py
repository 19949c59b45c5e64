"""Processes, locks and shell commands. This is the only code that differs by operating system."""
