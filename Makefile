PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install -qq --disable-pip-version-check --no-deps
PYTEST := PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m pytest --numprocesses=auto --dist=loadfile

.PHONY: demo test test-all lint lock

demo: $(VENV)/.installed
	@$(BIN)/readout demo config --dagster

test: $(VENV)/.installed-dev
	$(PYTEST) -m "not slow"

# Adds the tests that need a browser, PostgreSQL, an S3 server or Dagster's daemon, and the long simulations.
test-all: $(VENV)/.installed-dev
	$(PYTEST)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Run after a change to the dependencies in pyproject.toml. Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml --output-file requirements/dev.txt
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--constraints requirements/dev.txt pyproject.toml --output-file requirements/run.txt

$(VENV)/.installed: requirements/run.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Readout needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	@echo "Installing Readout in $(VENV). This takes a minute or two, once."
	@$(PYTHON) -m venv $(VENV)
	@$(PIP) --requirement requirements/run.txt
	@$(PIP) --editable .
	@$(BIN)/python -m compileall -q pipeline reports  # pip does this for any install but an editable one
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.installed requirements/dev.txt
	@echo "Installing the test tools in $(VENV)."
	@$(PIP) --requirement requirements/dev.txt
	@touch $@
