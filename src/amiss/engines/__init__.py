"""Count, sample and look up rows where the data lives."""

from amiss.engines.frames import like, to_polars
from amiss.engines.lookup import matches
from amiss.engines.opening import open_source

__all__ = ["like", "matches", "open_source", "to_polars"]
