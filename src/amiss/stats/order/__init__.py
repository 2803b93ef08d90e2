"""Measurements of stretches of series, taken over every column and series of a table at once."""
