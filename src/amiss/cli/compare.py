"""`amiss compare`: does any treatment of the suspect values improve a model?"""

from __future__ import annotations

from argparse import ArgumentParser
from typing import Any


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--target", metavar="COL", required=True, help="the column to predict")
    add("--model", metavar="KIND", default="linear", help="linear (the default), or trees for gradient boosting")
    add("--scoring", metavar="NAME", help="a scikit-learn scoring, in place of squared error or log loss")
    add("--folds", metavar="N", dest="cv", type=int, help="how many folds, in place of 5")
    add("--groups", metavar="COL", help="keep each group of rows on one side of every split")
    add("--time", metavar="COL", help="always test on later rows")
    add("--exclude", metavar="COL", action="append", help="a column that must not be a feature; repeat it for more")
    add("--task", metavar="KIND", help="regression or classification, if the guess is wrong")
    add("--rule", metavar="NAME", help="take extremes from a textbook fence, such as iqr or zscore")


def run(file: str, **settings: Any) -> None:
    """Test whether blanking, capping or dropping suspect values improves a model."""
    from amiss.progress import working

    with working("starting"):
        from amiss.estimators import comparison

    print(comparison.compare(file, **settings))
