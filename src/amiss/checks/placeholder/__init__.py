"""Values that stand for "missing", each sort in a module of its own."""
