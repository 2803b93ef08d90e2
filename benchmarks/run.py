"""Run every benchmark beside its rivals, and print Markdown tables.

python benchmarks/run.py [AREA ...]
"""

import os
import sys
from importlib import import_module
from pathlib import Path

AREAS = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))

if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # whole processes are timed as installed, with bytecode cached
    for area in sys.argv[1:] or AREAS:
        print(f"\n### {area}\n\n| job | amiss, ms | fastest rival, ms | ratio | target | |\n|" + " --- |" * 6)
        for result in import_module(f"bench_{area}").run():
            print(result, flush=True)
