PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOCAL := --judge-panel=local --judge-preset=default

.PHONY: test lint demo accuracy bench

test: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses=4 --dist=worksteal $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

demo: $(VENV)/.examples
	@if $(BIN)/comfyjudge fetch --panel aesthetic,clip; then \
	  set -x; $(BIN)/pytest examples --judge-skip-llm $(ARGS); \
	else printf '\n%s\n\n' "NOT RUN: the aesthetic and clip judges, for the reason above."; fi
	$(BIN)/comfyjudge fetch --panel local
	$(BIN)/pytest examples $(LOCAL) $(ARGS)
	@printf '\n%s\n\n' "Last, a test that ought to fail:"
	$(BIN)/pytest examples/failure.py $(LOCAL) -q; test $$? = 1

accuracy: $(VENV)/.bench
	$(BIN)/python -m accuracy $(ARGS)

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks.screen
	$(BIN)/python -m benchmarks $(ARGS)

# One stamp for each extra in pyproject.toml.
$(VENV)/.dev $(VENV)/.examples $(VENV)/.bench: $(VENV)/.%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --editable ".[$*]"
	touch $@
