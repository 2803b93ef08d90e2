"""Cells that the rest of their row contradicts."""
