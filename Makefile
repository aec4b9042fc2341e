# Needs only Python 3.11 or newer. To choose one: make run PYTHON=python3.13
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt

.PHONY: run test test-slow lint kernels old-onnxruntime pins

# Other flags of `serve` go in ARGS: make run ARGS="--port 8080"
run: .venv/product
	$(BIN)/keynodes serve --demo $(ARGS)

test: kernels old-onnxruntime
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow" $(ARGS)

test-slow: kernels
	$(BIN)/pytest -m slow $(ARGS)

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Once, or each test process would compile them for itself.
kernels: .venv/tools
	$(BIN)/python -c "import keynodes; keynodes.compile_kernels()"

# Exports are tested on the oldest runtime too. It has no wheels for Pythons after 3.11.
old-onnxruntime: .venv/tools
	-@test -e .venv/old-onnxruntime/installed || { $(BIN)/python -m venv .venv/old-onnxruntime && \
		.venv/old-onnxruntime/bin/pip install --quiet --disable-pip-version-check \
		onnxruntime==1.16.3 "numpy<2" && touch .venv/old-onnxruntime/installed; }

# After a change to pyproject.toml; needs uv. ARGS=--upgrade also moves the existing pins.
pins:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --fork-strategy fewest \
		--no-annotate --custom-compile-command "make pins" --quiet -o constraints.txt $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11))" || \
		{ echo "Keynodes needs Python 3.11 or newer, as in: make run PYTHON=python3.13"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e .
	@touch $@

.venv/tools: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e ".[dev]"
	@touch $@ .venv/product
