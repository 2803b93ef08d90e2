"""What every benchmark shares: how a job is timed, and how its result is printed."""

from __future__ import annotations

import math
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

AMISS = "from amiss.cli import start; start()"
Job = Callable[[], object]


@dataclass(frozen=True)
class Result:
    """One job's seconds beside its rivals'. `target` is the least ratio of the fastest rival's time to ours."""

    job: str
    ours: float
    rivals: Mapping[str, float]
    target: float

    def __str__(self) -> str:
        rival = min(self.rivals, key=self.rivals.__getitem__)
        ratio = self.rivals[rival] / self.ours
        cells = [self.job, f"{self.ours * 1e3:,.1f}", f"{rival} {self.rivals[rival] * 1e3:,.1f}", f"{ratio:.2f}x"]
        return "| " + " | ".join([*cells, f"{self.target:.3g}x", "met" if ratio >= self.target else "missed"]) + " |"


def seconds(job: Job, *, budget: float = 1.5) -> float:
    """The best of up to 7 runs, stopping once `budget` seconds are spent."""
    best, spent = math.inf, 0.0
    for _ in range(7):
        start = time.perf_counter()
        job()
        took = time.perf_counter() - start
        best, spent = min(best, took), spent + took
        if spent > budget:
            break
    return best


def race(job: str, ours: Job, rivals: Mapping[str, Job], *, target: float) -> Result:
    """Time ours and each rival. Compile or import whatever they need before calling this."""
    return Result(job, seconds(ours), {name: seconds(rival) for name, rival in rivals.items()}, target)


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: bytes


def measure(program: str, *arguments: str | Path) -> Run:
    """Run a Python program in a process of its own."""
    # A child starts with its parent's peak, so a small process stands between the two.
    between = "import os, subprocess, sys; subprocess.run(sys.argv[1:], check=True); import resource as r; "
    between += "used = r.getrusage(r.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    start = time.perf_counter()
    command = [sys.executable, "-c", between, sys.executable, "-c", program, *arguments]
    output, _, usage = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.rstrip().rpartition(b"\n")
    cpu_seconds, peak = usage.split()
    unit = 1 if sys.platform == "darwin" else 1024
    return Run(time.perf_counter() - start, float(cpu_seconds), int(peak) * unit, output)
