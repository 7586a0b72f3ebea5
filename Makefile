# Each target sets up what it needs in .venv. On Linux, PyPI's torch is a CUDA build of several GB;
# for the small CPU build: make demo TORCH_INDEX=https://download.pytorch.org/whl/cpu

PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
PIP := $(BIN)/python -m pip install --quiet --only-binary scikit-image
SAMPLE := --aoi sample_aoi/area.geojson --osm sample_aoi/map.geojson --overwrite

.PHONY: demo test lint plugin

demo: .venv/installed-base
	$(BIN)/geogen render $(SAMPLE) --style carto --out demo/map.tif
	$(BIN)/geogen synth $(SAMPLE) --out demo/imagery.tif
	$(BIN)/python scripts/side_by_side.py demo/map.tif demo/imagery.tif demo/map-and-imagery.png

test: .venv/installed-dev
	$(BIN)/python -m pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

plugin: .venv/installed-dev
	$(BIN)/python qgis_plugin/build_zip.py

.venv/installed-torch: Makefile
	@$(PYTHON) -c "import sys; sys.version_info < (3, 14) and sys.exit('geogen needs Python 3.14 or newer. Name one: make PYTHON=python3.15')"
	$(PYTHON) -m venv .venv
	$(if $(TORCH_INDEX),$(PIP) --index-url $(TORCH_INDEX) torch)
	touch $@

.venv/installed-base: .venv/installed-torch pyproject.toml
	$(PIP) --editable .
	touch $@

.venv/installed-dev: .venv/installed-torch pyproject.toml
	$(PIP) --editable ".[dev]"
	touch $@
