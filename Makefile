PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: test lint demo bench

test: $(VENV)/.dev
	$(BIN)/pytest -n auto --maxprocesses=4 $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

demo: $(VENV)/.examples
	@if $(BIN)/comfyjudge fetch; then panel=; else \
	  printf '\n%s\n%s\n\n' "The model weights could not be downloaded, so the examples run with" \
	    "--judge-panel=screen, and those that need CLIP are skipped."; \
	  panel=--judge-panel=screen; \
	fi; \
	set -x; $(BIN)/pytest examples --judge-skip-llm $$panel $(ARGS)

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks.screen
	$(BIN)/python -m benchmarks $(ARGS)

# One stamp for each extra in pyproject.toml.
$(VENV)/.dev $(VENV)/.examples $(VENV)/.bench: $(VENV)/.%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --editable ".[$*]"
	touch $@
