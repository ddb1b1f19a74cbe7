PYTHON ?= python3
BIN := .venv/bin
ENV := .venv/installed

.PHONY: demo test lint broker

demo: $(ENV)
	$(BIN)/slidewatch demo

test: $(ENV)
	$(BIN)/pytest --numprocesses 3

lint: $(ENV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

broker:
	$(PYTHON) -m tests.broker

$(ENV): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "slidewatch needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[train,dev]'
	touch $@
