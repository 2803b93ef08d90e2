"""Measurements with no verdicts."""
