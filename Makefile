VENV ?= .venv
PYTHON ?= python3
BIN := $(VENV)/bin

.PHONY: demo test lint rigs models

demo: $(VENV)/.facecue  ## Find the face in a bundled photo, and write build/demo/astronaut.jpg
	@rm -rf build/demo
	$(BIN)/facecue detect examples/photos/astronaut.jpg --draw build/demo
	@echo "The annotated picture is build/demo/astronaut.jpg"

test: $(VENV)/.dev
	$(BIN)/pytest -q

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

rigs: $(VENV)/.dev  ## The slow tests on real parts; needs root
	PATH="$(abspath $(BIN)):$$PATH" tests/rigs/run

# Rebuild both shipped models: make models DATA=folder/with/faces.json/and/scenes.json
MODELS := edge/facecue/model
FIT = $(BIN)/facecue-train fit --faces "$(DATA)/faces.json" --scenes "$(DATA)/scenes.json" --seed 0
models: $(VENV)/.learn
	$(if $(DATA),,$(error Name the training data: make models DATA=FOLDER))
	$(FIT) --out runs/default
	$(BIN)/facecue-train export runs/default $(MODELS)/default.npz
	$(FIT) --out runs/classic --base $(MODELS)/default.npz --descriptor pixels
	$(BIN)/facecue-train export runs/classic $(MODELS)/classic.npz

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.facecue: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.dev $(VENV)/.learn: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
