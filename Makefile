PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test test-faults test-cluster gpu-check lint

# Python compiles a module when it is first imported. If it could not keep the result, every process would do so anew.
unexport PYTHONDONTWRITEBYTECODE

install: $(VENV)/.installed

# pip does not compile what `make demo` has installed, which matters to those who forbid Python to.
$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install -c constraints.txt -e '.[dev]'
	$(if $(PYTHONDONTWRITEBYTECODE),$(BIN)/python -m compileall -qq -j 0 $(VENV)/lib || true)
	touch $@ $(VENV)/.runnable

# No tools for developers, and no compiling: the demo imports few of the installed modules.
$(VENV)/.runnable: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install --no-compile -c constraints.txt -e .
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

demo: $(VENV)/.runnable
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

# It installs nothing, so that it runs on a GPU machine that has only its own Python.
gpu-check:
	$(or $(wildcard $(BIN)/python),$(PYTHON)) -m benchmarks.gpu_check

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
