"""A new batch, judged against a plan."""
