PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

# An editable install compiles nothing, and Python may be told not to do so on import.
COMPILE := $(BIN)/python -m compileall -q astrabox channels_app deployments inbox judges

.PHONY: run test lint chaos bench plain-install real-model

run: .venv/installed  ## Install what is missing, and serve. ARGS="--port 9000" goes to `serve`
	@exec $(BIN)/astrabox serve $(ARGS)

test: .venv/installed-dev  ## ARGS=tests/judges runs one area
	$(BIN)/pytest --quiet --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	DJANGO_SETTINGS_MODULE=tests.settings $(BIN)/python manage.py makemigrations --check --dry-run

chaos: .venv/installed-dev  ## Needs PostgreSQL's and Redis's programs; see docs/reliability.md
	$(BIN)/python -m tests.chaos $(ARGS)

bench: .venv/installed-dev  ## ARGS="--astrbot PATH" measures that too; see docs/performance.md
	@$(COMPILE)
	$(BIN)/python -m tests.benchmarks $(ARGS)

plain-install: .venv/installed-dev  ## Installs in a new environment, and gets a reply on each store
	.ci/with-services $(BIN)/python -m tests.installed

real-model: .venv/installed-dev  ## The same from llama-server with SmolLM2; see tests/README.md
	.ci/with-services $(BIN)/python -m tests.installed.real_model $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "AstraBox needs Python 3.11 or later.")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	@$(COMPILE)
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]'
	@$(COMPILE)
	@touch .venv/installed $@
