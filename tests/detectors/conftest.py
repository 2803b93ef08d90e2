import numpy as np
import pytest

import amiss

MAKERS = {
    "forest": lambda **settings: amiss.IsolationForest(random_state=0, **settings),
    "lof": lambda **settings: amiss.LocalOutlierFactor(novelty=True, **settings),
    "svm": lambda **settings: amiss.OneClassSVM(nu=0.1, **settings),
}


@pytest.fixture(params=MAKERS)
def make(request):
    """Each detector in turn, set up to score new rows repeatably."""
    return MAKERS[request.param]


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def clusters(random):
    def draw(rows, columns):
        centres = random.normal(scale=4, size=(5, columns))
        return centres[random.integers(5, size=rows)] + random.normal(size=(rows, columns))

    return draw
