PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint

demo: $(VENV)/installed
	$(BIN)/aclprobe demo

test: lint $(VENV)/torch-npu/installed
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile

lint: $(VENV)/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q src
	touch $@

$(VENV)/installed-for-tests: $(VENV)/installed
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[dev,ray]'
	touch $@

# In a folder of its own: where Python finds torch-npu, `import torch` fails without a toolkit.
$(VENV)/torch-npu/installed: | $(VENV)/installed
	$(BIN)/pip install --quiet --upgrade --no-deps --target $(@D) torch-npu==2.13.0 pyyaml
	touch $@
