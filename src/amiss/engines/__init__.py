"""Count, sample and look up rows where the data lives."""

from amiss.engines.dispatch import flag_cells, is_url, open_source, open_typed
from amiss.engines.frames import like, to_polars
from amiss.engines.lookup import matches

__all__ = ["flag_cells", "is_url", "like", "matches", "open_source", "open_typed", "to_polars"]
