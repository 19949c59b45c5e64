"""The detached process that works through one handle's queue, and recovery from its death."""
