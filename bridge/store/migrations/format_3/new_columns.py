"""The columns that format 3 adds to existing tables.

Each line has the form `ALTER TABLE turns ADD COLUMN name DEFAULT value;`. Existing rows get the
default, which is JSON text for a compound value.
"""

SQL = """
"""
