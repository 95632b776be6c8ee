# Every target sets up .venv first, with the versions that requirements.txt pins.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed
NOTEBOOKS ?= $(wildcard book/*.ipynb)
JOBS ?= 2
# In a container the user is often root, as whom Jupyter starts only if told to.
JUPYTER_LAB := $(BIN)/jupyter lab $(if $(filter 0,$(shell id -u)),--allow-root)
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Any backend but a kernel's own drops a notebook's figures.
unexport MPLBACKEND
# The tests start many processes, which would each compile the package to bytecode again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: book test lab edit lint pages install-test bench refresh pins

book: $(READY)
	$(BIN)/jupyter-book build . --all -W --keep-going

# A notebook's cells must go to one process, in order: hence `loadfile`.
# The files keep the order that tests/plugin.py gives them.
test: $(READY)
	$(BIN)/pytest -n $(JOBS) --dist loadfile --no-loadscope-reorder

# Jupyter shows the sources' MyST raw, so a reader gets plain copies.
lab: $(READY)
	$(BIN)/python book/_tools/book_lab.py
	$(JUPYTER_LAB) notebooks

edit: $(READY)
	$(JUPYTER_LAB) book

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs `make book` first, and Chromium on PATH or named in CHROMIUM.
pages: $(READY)
	$(BIN)/pytest -n $(JOBS) --dist worksteal tests/site

# Needs `make book` first, for the notebook that a reader would download.
install-test: $(READY)
	$(BIN)/pytest -n $(JOBS) --dist worksteal tests/install

bench: $(READY)
	$(BIN)/python -m benchmarks $(ONLY)

refresh: $(READY)
	$(BIN)/python book/_tools/refresh.py $(NOTEBOOKS)

pins: $(READY)
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make pins" --upgrade --quiet -o requirements.txt

# uv is many times faster, but does not read pip's settings; pip is the fallback.
$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "cbai needs Python 3.11 or later; set PYTHON=")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -r requirements.txt -e . \
		|| $(BIN)/pip install --quiet -r requirements.txt -e .
	touch $@
