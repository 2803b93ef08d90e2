"""The engine for tables too large to hold."""
