"""The runner, a detached process that works through a handle's queue, and recovery after it."""
