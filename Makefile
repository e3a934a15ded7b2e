PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL_FLAGS ?= --compile-bytecode

.PHONY: train test lint

train: .venv/installed
	$(BIN)/python train.py $(ARGS)

# Two workers with one thread each. tests/conftest.py compiles the kernels before they start.
test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist worksteal $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# uv unpacks torch's gigabytes several times faster than pip.
.venv/installed: requirements-dev.txt pyproject.toml .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet uv==0.14.1
	$(BIN)/uv pip install --quiet --python .venv $(INSTALL_FLAGS) -r requirements-dev.txt --editable '.[dev]'
	touch $@
