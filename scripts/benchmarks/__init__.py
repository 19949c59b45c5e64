"""The measures that `bench.py` runs."""
