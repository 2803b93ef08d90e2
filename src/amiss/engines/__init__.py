"""Count, sample and look up rows where the data lives."""

from amiss.engines.dispatch import flag_cells, open_source, open_typed
from amiss.engines.frames import like, to_polars
from amiss.engines.lookup import matches

__all__ = ["flag_cells", "like", "matches", "open_source", "open_typed", "to_polars"]
