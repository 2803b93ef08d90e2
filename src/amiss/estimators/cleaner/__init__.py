"""`Cleaner`: `fit` settles a frozen `steps.Cleaning`, and `output` puts its results back in the table."""

from amiss.estimators.cleaner.transformer import Cleaner

__all__ = ["Cleaner"]
