"""Remove what let a runner of format 1 work on beside a later release. Runners are ended now."""

SQL = """
DROP TRIGGER outdated_runner;
DROP TRIGGER outdated_digest;
"""
