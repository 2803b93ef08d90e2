PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-oldest lint bench

demo: $(VENV)/with-demo
	mkdir -p build
	$(BIN)/python examples/make_clinic.py build/clinic.csv
	$(BIN)/amiss audit build/clinic.csv --html build/clinic.html
	@echo "\nThe same report as a page: build/clinic.html"

test: $(VENV)/with-test
	$(BIN)/python -m pytest -q -n 2 --dist loadfile -rsfE

# The same tests, on the oldest version of each library that pyproject.toml allows.
test-oldest: .venv-oldest/ready
	.venv-oldest/bin/python -m pytest -q -n 2 --dist loadfile -rsfE

lint: $(VENV)/with-test $(VENV)/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# `make bench ONLY="audit rules"` runs some of benchmarks/bench_*.py.
bench: $(VENV)/with-bench .venv-profilers/ready
	$(BIN)/python benchmarks/run.py $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra of pyproject.toml; `demo` needs none.
$(VENV)/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter demo,$*),,[$*])"
	$(BIN)/python -m compileall -q src
	touch $@

.venv-oldest/ready: pyproject.toml
	$(PYTHON) -m venv --clear .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet uv
	.venv-oldest/bin/uv pip install --quiet --python .venv-oldest --resolution lowest-direct --editable ".[test,spark]"
	touch $@

# The rival profilers pin older libraries, so they get an environment of their own.
.venv-profilers/ready:
	$(PYTHON) -m venv .venv-profilers
	.venv-profilers/bin/python -m pip install --quiet fg-data-profiling openpyxl setuptools skrub
	touch $@
