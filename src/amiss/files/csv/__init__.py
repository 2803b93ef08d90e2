"""Delimited text: its dialect, its records, and writing it again byte for byte."""
