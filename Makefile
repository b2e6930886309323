PYTHON ?= python3
BIN := .venv/bin
# The tested torch. On Linux, PyPI's build brings CUDA; for a small one, set PIP_EXTRA_INDEX_URL to PyTorch's CPU index.
TORCH ?= torch==2.13.0

.PHONY: chat test lint

chat: .venv/installed
	@$(BIN)/chai-hf chat $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "$(TORCH)"
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	@touch $@
