"""A handle's launch options: the table that declares them, and making and changing a profile."""
