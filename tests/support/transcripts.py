from bridge.claude.transcript.token_usage import UsageCounter, entries_in


def count_usage(path):
    """Add up the usage that a whole transcript records, as the end of a turn does."""
    counter = UsageCounter()
    for entry in entries_in(path, 0, None, 0.0):
        counter.read(entry)
    return counter.total
