"""How a `claude` process ended: its result, its answer, its errors and its warnings."""
