# Needs only the Python in .python-version. To name it: make run PYTHON=/opt/python/bin/python3
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt
# Python compiles just the modules that are used, and must keep them: tests start many processes.
unexport PYTHONDONTWRITEBYTECODE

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
	-@test -e .venv/old-onnxruntime/installed || { python3.11 -m venv .venv/old-onnxruntime && \
		.venv/old-onnxruntime/bin/pip install --quiet --disable-pip-version-check \
		onnxruntime==1.16.3 "numpy<2" && touch .venv/old-onnxruntime/installed; }

# After a change to pyproject.toml; needs uv. ARGS=--upgrade also moves the existing pins.
pins:
	uv pip compile pyproject.toml --all-extras --universal --python-version $(VERSION) --fork-strategy fewest \
		--no-annotate --custom-compile-command "make pins" --quiet -o constraints.txt $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c "" || \
		{ echo "Keynodes needs Python $(VERSION). Name it, as in: make run PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e .
	@touch $@

.venv/tools: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e ".[dev]"
	@touch $@ .venv/product
