"""The use cases, shared by the command line and by `Bridge` and `AsyncBridge`."""
