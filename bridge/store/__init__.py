"""Everything that the bridge keeps on disk: the ledger, the files of a turn, the settings."""
