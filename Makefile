# Each target sets up .venv first. Pass options with ARGS, as in: make figures ARGS="--trials 100"
PYTHON ?= python3
BIN := .venv/bin
# A strict editable install links each file, so it is redone when a folder gains or loses one.
# The "/." tells the folder figures from the target.
FOLDERS := $(addsuffix /.,$(shell find src/localscore sim theory figures -type d ! -name __pycache__))
INSTALL := $(BIN)/python -m pip install --quiet --config-settings editable_mode=strict -e

.PHONY: figures test notebooks lint docs benchmarks extras

figures: .venv/.test
	$(BIN)/localscore figures --out out $(ARGS)

test: .venv/.test
	$(BIN)/pytest $(ARGS)
	$(BIN)/pytest --quiet --doctest-modules --pyargs localscore.scoring localscore.metrics localscore.protocol localscore.sim localscore.theory localscore.io

notebooks: .venv/.notebooks
	$(BIN)/jupyter lab notebooks $(ARGS)

lint: extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p localscore
	$(BIN)/lint-imports

docs: .venv/.dev
	PYTHONPATH=.ci $(BIN)/zensical build --clean --strict

# bob.measure pins an old NumPy that it does not need, so it goes in without its dependencies.
benchmarks: .venv/.bench
	$(BIN)/python -m pip install --quiet --no-deps bob.measure
	$(BIN)/python benchmarks/run.py $(ARGS)

extras: .venv/.dev,dask,notebooks,onnx,torch

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("localscore needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.%: pyproject.toml $(FOLDERS) | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@
