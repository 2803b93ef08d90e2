"""Text, JSON and HTML views of the plain records in findings.py."""
