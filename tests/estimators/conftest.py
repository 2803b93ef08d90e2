import numpy as np
import polars as pl
import pytest


@pytest.fixture(params=["polars", "pandas"])
def as_frame(request):
    """Builds a frame of each library from a dict of columns."""
    return pl.DataFrame if request.param == "polars" else pytest.importorskip("pandas").DataFrame


@pytest.fixture(params=["numpy", "polars", "pandas"])
def as_kind(request):
    """Turns a 2-D array into each kind of table, with columns x0, x1 and so on."""
    if request.param == "numpy":
        return np.array
    library = pytest.importorskip(request.param)
    return lambda array: library.DataFrame({f"x{i}": column.copy() for i, column in enumerate(array.T)})
