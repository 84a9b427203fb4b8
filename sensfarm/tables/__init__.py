"""The one reader of CSV and xlsx files."""

from sensfarm.tables.table import Table, read_table

__all__ = ["Table", "read_table"]
