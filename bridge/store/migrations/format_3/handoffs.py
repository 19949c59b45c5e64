"""Fill the columns that a handoff reads, for turns and generations of an earlier format."""

SQL = """
UPDATE turns SET reached_model = 1 WHERE state = 'done' OR may_have_acted;
UPDATE generations SET digest_owed = 'it could not be asked'
    WHERE digest_source = 'ledger' AND retired != 'lost';
"""
