"""Parses options, and makes, sets and compares profiles, by the table in `model/options.py`."""
