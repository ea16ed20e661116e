"""The report: its prose, citations, tables and layout."""
