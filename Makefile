PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-browser test-rest soak lint bench faults screenshots

demo: .venv/installed
	$(BIN)/gflowstate demo $(ARGS)

test: .venv/installed-dev
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| $(BIN)/playwright install chromium || echo "No Chromium: browser tests will be skipped."
ifdef ARGS
	$(BIN)/pytest $(ARGS)
else
	@$(BIN)/python -c 'import umap'  # compiles on first use, which the busy tests would starve
	@$(MAKE) --no-print-directory -j2 test-browser test-rest
endif

# Side by side, each with a Neo4j of its own.
test-browser:
	$(BIN)/pytest -q tests/browser
test-rest:
	$(BIN)/pytest -q tests/unit tests/database

soak: .venv/installed-dev
	$(BIN)/pytest -m soak $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

faults: .venv/installed-dev
	$(BIN)/python -m benchmarks.faults $(ARGS)

screenshots: .venv/installed-dev
	$(BIN)/python -m tests.support.screenshots

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[molecule]'
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[molecule,py2neo,dev]'
	touch $@ .venv/installed
