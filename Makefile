PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test test-faults test-cluster lint

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -c constraints.txt -e '.[dev]'
	touch $@

demo: install
	$(BIN)/robust-sweep run quickstart

# Most tests wait on one core. The tests of a file share their sweeps, so they stay in one process. At their usual low
# priority, one test's Ray workers would wait for the other test.
test: install
	OMP_NUM_THREADS=1 RAY_worker_niceness=0 $(BIN)/pytest -n 2 --dist loadfile

# Tests that share a run have the same `xdist_group`, so they stay in one process. In the order of the files, the long
# groups start before the short ones, so that neither process ends alone.
test-faults: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -m slow -n 2 --dist loadgroup --no-loadscope-reorder

test-cluster: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -m launch

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
