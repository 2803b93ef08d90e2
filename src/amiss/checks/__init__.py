"""One module for each kind of finding: its evidence, message and advice."""
