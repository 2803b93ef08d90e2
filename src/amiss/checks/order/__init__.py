"""Faults that only the order of the rows shows."""
