"""The expression analysis: its pipeline, tables and files."""
