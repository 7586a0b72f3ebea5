# Each target sets up what it needs in .venv, from wheels alone, so none needs a compiler.
# On Linux the usual torch is a CUDA build of several GB. TORCH_INDEX names an index with another: see README.md.

PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALL := $(BIN)/uv pip install --quiet --python .venv --system-certs --compile-bytecode \
	--only-binary :all: --no-binary geogen
SAMPLE := --aoi sample_aoi/area.geojson --osm sample_aoi/map.geojson --overwrite
# Without stored bytecode, each process that a test starts would compile geogen again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint plugin

demo: .venv/installed-base
	$(BIN)/geogen render $(SAMPLE) --style carto --out demo/map.tif
	$(BIN)/geogen synth $(SAMPLE) --out demo/imagery.tif
	$(BIN)/geogen view demo/map.tif demo/imagery.tif --overwrite --out demo/index.html
	@echo "Open demo/index.html in a browser, and drag the divider."

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

plugin: .venv/installed-dev
	$(BIN)/python qgis_plugin/build_zip.py

.venv/installed-uv:
	@$(PYTHON) -c "import sys; sys.version_info < (3, 14) and sys.exit('geogen needs Python 3.14 or newer. Name one: make PYTHON=python3.15')"
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(if $(TORCH_INDEX),$(INSTALL) --default-index $(TORCH_INDEX) torch)
	touch $@

.venv/installed-base: .venv/installed-uv pyproject.toml
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed-uv pyproject.toml
	$(INSTALL) --editable ".[dev]"
	touch $@
