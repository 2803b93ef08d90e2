"""scikit-learn's own checks, with those that its standard run leaves out."""

import subprocess
import sys

import pytest
from sklearn.utils import estimator_checks

from amiss import Cleaner

CLEANERS = [Cleaner(), Cleaner(extremes="cap"), Cleaner(extremes="blank", rule="iqr", fill=None)]
FURTHER = [
    "check_dataframe_column_names_consistency",
    "check_get_feature_names_out_error",
    "check_global_output_transform_pandas",
    "check_global_set_output_transform_polars",
    "check_inplace_ensure_writeable",
    "check_set_output_transform",
    "check_set_output_transform_pandas",
    "check_set_output_transform_polars",
    "check_transformer_get_feature_names_out",
    "check_transformer_get_feature_names_out_pandas",
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("cleaner", CLEANERS, ids=repr)
def test_the_standard_checks(cleaner):
    results = estimator_checks.check_estimator(cleaner, on_fail=None)
    assert len(results) > 40
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("cleaner", CLEANERS[::2], ids=repr)
@pytest.mark.parametrize("check", FURTHER)
def test_the_further_checks(cleaner, check):
    getattr(estimator_checks, check)("Cleaner", cleaner)


@pytest.mark.parametrize("absent", [["pyarrow"], ["pandas", "pyarrow"]], ids="-".join)
def test_without_optional_libraries(absent):
    library = "polars" if "pandas" in absent else "pandas"
    pytest.importorskip(library)
    script = f"""
import sys
sys.meta_path.insert(0, type("Absent", (), {{"find_spec": lambda name, *_: exec(
    "raise ModuleNotFoundError(name)") if name in {absent} else None}}))
import numpy as np, amiss, {library} as library
x = np.random.default_rng(0).normal(50, 5, 200)
frame = library.DataFrame({{"x": ["?"] * 10 + [*map(str, x[10:])], "town": ["a", "b", "?", "c"] * 50, "y": x}})
assert amiss.Cleaner().set_output(transform="polars").fit_transform(frame)["x_was_?"].sum() == 10
assert amiss.compare(frame, "y", cv=2).rows == 200
assert not set({absent}) & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
