PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint wheel bench soak models demo

run: .venv/.with-viewer
	$(BIN)/clearecho run --source sim

test: .venv/.with-viewer+lab+onnx+monitor+cluster+dev
	.ci/system-packages
	$(BIN)/pytest --numprocesses 3

lint: .venv/.with-viewer+lab+onnx+monitor+cluster+dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel:
	PYTHON=$(PYTHON) .ci/wheel

bench: .venv/.with-viewer+bench
	$(BIN)/python -m bench

soak: .venv/.with-bench
	$(BIN)/python -m bench soak

models: .venv/.with-lab
	$(BIN)/python -m clearecho.lab.recipe

demo: .venv/.with-viewer
	$(BIN)/clearecho run --source sim --headless --speed max --frames 150 --record .venv/demo.mcap --force
	$(BIN)/clearecho export .venv/demo.mcap -o docs/demo.gif --start 1.8 --end 4.8 --force

$(BIN)/python:
	$(PYTHON) -m venv .venv

# A stamp for each set of extras, so that each target installs only what it needs.
comma := ,
.venv/.with-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[$(subst +,$(comma),$*)]"
	touch $@
