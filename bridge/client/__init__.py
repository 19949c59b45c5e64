"""The Python API: `Bridge`, `AsyncBridge` and the names that `bridge` exports."""
