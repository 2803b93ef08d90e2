"""What each treatment does to the held-out error of three kinds of model, on real tables.

python -m benchmarks.models MODEL [EVERY]

The tasks of score_models.py are used, or one in EVERY, from the third of the families of tables that was set aside
while the treatments were designed. MODEL is ridge, logistic (whether the target is over its median) or boosting.
A figure is the error of three folds over that of no treatment: root mean squared error, or log loss.
`compare` sees only the training rows of each fold, and uses five folds of them.
"""

from __future__ import annotations

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import amiss
from amiss.estimators.losses import losses
from training.tables import scorer, truths

MODELS = {
    "ridge": make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), Ridge()),
    "logistic": make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), LogisticRegression(tol=1e-3)),
    "boosting": HistGradientBoostingRegressor(max_iter=30, learning_rate=0.2, max_leaf_nodes=15, random_state=0),
}
TREATMENTS = {
    "none": lambda model, X, y: model,
    "Cleaner": lambda model, X, y: make_pipeline(amiss.Cleaner(), model),
    "cap": lambda model, X, y: make_pipeline(amiss.Cleaner(extremes="cap"), model),
    "textbook cap": lambda model, X, y: make_pipeline(amiss.Cleaner(extremes="cap", rule="iqr"), model),
    "TrimmedEstimator": lambda model, X, y: amiss.TrimmedEstimator(model),
    "compare": lambda model, X, y: amiss.compare(X.assign(target_=y), "target_", model=model, cv=5).pipeline,
}


def error(treatment: str, model, X: pd.DataFrame, y: pd.Series) -> float:
    y, total = (y > y.median()).astype(int) if is_classifier(model) else y, 0.0
    for train, test in KFold(3, shuffle=True, random_state=0).split(X):
        rows = X.iloc[train], y.iloc[train]
        total += losses(clone(TREATMENTS[treatment](model, *rows)).fit(*rows), X.iloc[test], y.iloc[test]).sum()
    return total / len(y) if is_classifier(model) else float(np.sqrt(total / len(y)))


def summary(errors: pd.DataFrame) -> pd.DataFrame:
    ratios = errors.div(errors["none"], axis=0).drop(columns="none")
    mean = np.exp(np.log(ratios.clip(0.25, 4)).mean())
    counts = {"better by 5%": (ratios < 0.95).sum(), "worse by 5%": (ratios > 1.05).sum()}
    return pd.DataFrame({"tasks": len(ratios), "mean": mean, **counts, "worst": ratios.max()}).round(3)


def is_fair(X: pd.DataFrame, y: pd.Series) -> bool:
    """Neither trivial nor hopeless, as score_models.py judges it."""
    return 0.1 < min(error(name, MODELS["ridge"], X, y) for name in ("none", "textbook cap")) / y.std() < 0.97


def set_aside() -> list[tuple[pd.DataFrame, pd.Series]]:
    models = scorer("models")
    folders = [models.TABLES, models.MORE_TABLES]
    family = {name: table.get("family", name) for folder in folders for name, table in truths(folder).items()}
    fair = [(family[name], X, y) for name, X, y in models.tasks(folders) if is_fair(X, y)]
    families = sorted({name for name, _, _ in fair})
    chosen = np.random.default_rng(17).choice(families, len(families) // 3, replace=False)
    return [(X, y) for name, X, y in fair if name in chosen]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    model, every = MODELS[sys.argv[1]], int(sys.argv[2]) if sys.argv[2:] else 1
    chosen = set_aside()[::every]
    print(summary(pd.DataFrame({name: error(name, model, *task) for name in TREATMENTS} for task in chosen)))
