"""Detaching, locks and process trees: the only code that differs by operating system."""
