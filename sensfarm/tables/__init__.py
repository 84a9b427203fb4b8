"""The one reader of CSV and xlsx files."""

from sensfarm.tables.table import Table, read_table, speller

__all__ = ["Table", "read_table", "speller"]
