"""Helpers for text, paths and JSON values. They know nothing about the bridge."""
