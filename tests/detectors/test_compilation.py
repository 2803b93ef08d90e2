"""The kernels on a CPU without special instructions, from a folder that cannot be written to."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import amiss

SCORE = """
import pickle, sys
from amiss.detectors.kernels import runtime
runtime.REGISTER_ROOM = {512: 2048, 2048: 512}[runtime.REGISTER_ROOM]  # Cut the work as the other sort of CPU does.
jobs = pickle.load(sys.stdin.buffer)
pickle.dump([detector.fit(X).score_samples(X + 0.1) for detector, X in jobs], sys.stdout.buffer)
"""
COUNT_CACHE_HITS = """
import numpy as np
from amiss.detectors import forest
rows, _, _ = forest.Sampling((5, 1), 5, 1, False, None).draw(np.arange(1))
assert sorted(rows[0]) == [0, 1, 2, 3, 4]
print(sum(forest.growing.draw_subsets.stats.cache_hits.values()))
"""


@pytest.fixture
def run_installed(tmp_path):
    """Run a script on a copy of the package. Root ignores write bits, so files stand where folders would be made."""
    package = shutil.copytree(Path(amiss.__file__).parent, tmp_path / "amiss", ignore=lambda *_: ["__pycache__"])
    (package / "detectors" / "kernels" / "__pycache__").touch()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
    environment |= {"PYTHONPATH": str(tmp_path), "HOME": str(tmp_path / "home"), "NUMBA_CPU_NAME": "generic"}

    def run(script, stdin=b""):
        done = subprocess.run([sys.executable, "-c", script], input=stdin, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    return run


def test_a_generic_cpu_gives_the_same_scores_and_its_code_is_kept(run_installed, tmp_path, clusters, random):
    X = clusters(2500, 5)
    jobs = [
        (amiss.IsolationForest(random_state=0), np.where(random.random(X.shape) < 0.05, np.nan, X)),
        (amiss.IsolationForest(random_state=0), clusters(100, 2000)),
        (amiss.LocalOutlierFactor(40, novelty=True), X),
        (amiss.LocalOutlierFactor(novelty=True), clusters(50, 600)),
        (amiss.OneClassSVM(nu=0.1), X),
        (amiss.OneClassSVM(nu=0.1, tol=1e-8), X),
    ]
    generic = pickle.loads(run_installed(SCORE, pickle.dumps(jobs)))
    for (detector, rows), scores in zip(jobs, generic, strict=True):
        tolerance = 2 * getattr(detector, "tol", 1e-12)
        assert_allclose(scores, detector.fit(rows).score_samples(rows + 0.1), rtol=1e-12, atol=tolerance)
    assert int(run_installed(COUNT_CACHE_HITS)) == 1
    with (tmp_path / "amiss" / "detectors" / "kernels" / "splitmix.py").open("a") as helper:
        helper.write("# An upgrade.\n")
    assert int(run_installed(COUNT_CACHE_HITS)) == 0


def test_it_works_with_nowhere_to_keep_its_code(run_installed, tmp_path):
    (tmp_path / "home").touch()
    assert int(run_installed(COUNT_CACHE_HITS)) == 0
    assert not list(tmp_path.rglob("*.nbi"))
