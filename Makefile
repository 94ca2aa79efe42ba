PYTHON ?= python3
BIN := .venv/bin
# Test processes, of over 1 GB each. One more than the cores keeps those busy while a test waits.
PROCESSES ?= $(shell $(BIN)/python -c 'import joblib; print(min(joblib.cpu_count() + 1, 6))')

# Tests start many processes, which would each compile the source again.
unexport PYTHONDONTWRITEBYTECODE
# Threads that spin while they wait would take the cores from the other test processes.
IDLE_THREADS_SLEEP := OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4

.PHONY: serve test lint pins

serve: .venv/.installed
	$(BIN)/foldwise serve $(ARGS)

test: .venv/.installed-dev
	$(BIN)/python -m foldwise.jobs.compiling
	$(IDLE_THREADS_SLEEP) $(BIN)/pytest -n $(PROCESSES) --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv. The pins hold for every supported Python and system.
pins:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet -o constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@ .venv/.installed
