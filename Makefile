PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo quick test lint docs

install: $(VENV)/.installed

$(VENV)/.installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[serve,dev]"
	touch $@

demo: install
	$(BIN)/deepnmt demo
	@echo "\nFor these commands, first run: source $(BIN)/activate"

quick: install
	$(BIN)/pytest --numprocesses=2 --dist=loadfile -m "not slow"

test: install
	$(BIN)/pytest --numprocesses=2 --dist=loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python docs/generate_options.py > docs/options.md
