"""Checks by code of a claim against its evidence: numbers, dates, names and negations."""
