"""The detached process that works through a handle's queue: its start, its loop, its death."""
