PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := -m pytest -n auto --maxprocesses=4 --dist=worksteal
# What leans most on a library's version: the models, the decoders, the SDKs, pytest and scipy.
LOWEST := tests/models tests/inputs tests/metadata/test_files.py tests/judges/critic \
  tests/judges/match tests/judges/test_quality.py tests/plugin/test_recording.py \
  tests/reports/test_table.py tests/comparison

.PHONY: test quick lowest lint demo accuracy bench

test: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/python $(PYTEST) $(ARGS)

quick: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/python $(PYTEST) -m "not slow" $(ARGS)

# pytest 8 has no subtests.
lowest: $(VENV)/lowest/.installed
	OMP_NUM_THREADS=1 $(VENV)/lowest/bin/python $(PYTEST) -q $(LOWEST) -k "not subtests" $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# With the critic off it costs nothing even where a key is set, and votes as it does with none.
demo: $(VENV)/.examples
	$(BIN)/pytest examples --judge-skip-llm $(ARGS)
	@printf '\n%s\n\n' "Last, two tests that ought to fail:"
	$(BIN)/pytest examples/failure.py --judge-skip-llm -q --tb=short; test $$? = 1

accuracy: $(VENV)/.bench
	$(BIN)/python -m accuracy $(ARGS)

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(ARGS)

# One stamp for each extra in pyproject.toml.
$(VENV)/.dev $(VENV)/.examples $(VENV)/.bench: $(VENV)/.%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --editable ".[$*]"
	touch $@

# The lowest versions that pyproject.toml accepts, torch's too.
$(VENV)/lowest/.installed: pyproject.toml .ci/lowest.py
	$(PYTHON) -m venv $(@D)
	$(PYTHON) .ci/lowest.py > $(@D)/pins.txt
	$(@D)/bin/python -m pip install --quiet --no-compile --editable . -r $(@D)/pins.txt \
	  hypothesis psutil pytest-rerunfailures pytest-xdist pyyaml scikit-learn
	touch $@
