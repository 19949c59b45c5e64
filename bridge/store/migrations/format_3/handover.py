"""Drop format 2's triggers against old runners, which a migration ends before it starts."""

SQL = """
DROP TRIGGER outdated_runner;
DROP TRIGGER outdated_digest;
"""
