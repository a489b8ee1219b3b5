# `make run` and `make test` need only Python 3.11 or later. They set up .venv from the lock file.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
LOWEST := .venv-lowest
# The tests of a file run in one process, so that they can share a sweep.
PYTEST := $(BIN)/python -m pytest -n 2 --dist loadfile

.PHONY: run test test-fast test-lowest lint install lock

run: install
	$(BIN)/python -m kbench +experiment=n_init_sweep $(ARGS)

test: install
	$(PYTEST) $(ARGS)

test-fast: install
	$(PYTEST) -m "not slow" $(ARGS)

# The main sweep and `kbench verify`, at the lowest versions that pyproject.toml declares.
test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/python .ci/check_lowest.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: .venv/installed

# Without compiled bytecode a short sweep takes twice as long.
.venv/installed: requirements.lock pyproject.toml | $(UV)
	$(UV) venv --quiet --allow-existing --python .tools/bin/python .venv
	$(UV) pip sync --quiet --compile-bytecode --python $(BIN)/python requirements.lock
	$(UV) pip install --quiet --no-deps --python $(BIN)/python --editable .
	touch $@

$(LOWEST)/installed: pyproject.toml | $(UV)
	$(UV) venv --quiet --clear --python .tools/bin/python $(LOWEST)
	$(UV) pip install --quiet --python $(LOWEST)/bin/python --resolution lowest-direct \
		--all-extras --requirements pyproject.toml --editable .
	touch $@

# Unlike uv.lock, this format names no package index, so it works behind any mirror.
lock: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --generate-hashes --all-extras \
		--group dev --custom-compile-command "make lock" --output-file requirements.lock pyproject.toml

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
