"""DuckDB, when the table comes through Ibis."""

from amiss.engines.remote.databases.database import Database
from amiss.engines.remote.duck import CONVERSIONS


class DuckDb(Database):
    conversions = CONVERSIONS
