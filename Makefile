PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DEMO := demo.wh
COMPILED := pyproject.toml $(wildcard warehouse/tracewh/native/*.c)

.PHONY: demo test lint bench fuzz docs promises samples

demo: $(VENV)/.installed
	rm -rf $(DEMO)
	$(BIN)/tracewh ingest ingest_samples -w $(DEMO) 2>&1 | tail -n 1
	@printf '\n== Where does the time go?\n'
	$(BIN)/tracewh summary pytorch/ddp -w $(DEMO)
	@printf '\n== How far is it from the peak?\n'
	$(BIN)/tracewh show roofline --run pytorch/ddp --limit 4 -w $(DEMO)
	@printf '\n== What would a change win?\n'
	$(BIN)/tracewh whatif pytorch/ddp -w $(DEMO)
	@printf '\n== Which night did it break?\n'
	$(BIN)/tracewh check nightly/2025-03-11 -w $(DEMO) || true
	@echo; echo "Go on with: $(BIN)/tracewh runs -w $(DEMO), or trend, report, site, views or shell"

test: $(VENV)/.installed-dev
	$(BIN)/python -m compileall -q warehouse
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadgroup

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.installed-dev
	PYTHONPATH=tools:tests $(BIN)/python -m benchmarks $(ARGS)

fuzz: $(VENV)/.installed-dev
	PYTHONPATH=tools:tests $(BIN)/python tools/fuzz.py $(ARGS)

docs: $(VENV)/.installed-dev
	$(BIN)/python tools/make_reference.py

promises: $(VENV)/.installed-dev
	$(BIN)/python tools/keep_release.py

samples: $(VENV)/.installed-dev
	$(BIN)/python tools/make_samples.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: $(COMPILED) | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.installed-dev: $(COMPILED) | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@ $(VENV)/.installed
