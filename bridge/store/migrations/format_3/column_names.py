"""Give five columns the names that the code has for them."""

SQL = """
ALTER TABLE handles RENAME COLUMN launch TO profile;
ALTER TABLE generations RENAME COLUMN warm TO resumable;
ALTER TABLE invocations RENAME COLUMN cut TO [abort];
ALTER TABLE invocations RENAME COLUMN cut_at TO aborted_at;
ALTER TABLE invocations RENAME COLUMN owes_data TO has_schema;
"""
