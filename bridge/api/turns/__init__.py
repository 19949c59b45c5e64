"""Accepting turns, waiting for them and delivering their results."""
