PYTHON ?= python3
BIN := .venv/bin

.PHONY: train test lint

train: .venv/installed
	$(BIN)/python train.py $(ARGS)

# Two workers with one thread each. tests/conftest.py compiles the kernels before they start.
test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: requirements-dev.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt
	$(BIN)/pip install --quiet --no-build-isolation --editable '.[dev]'
	touch $@
