PYTHON ?= python3
BIN := .venv/bin

.PHONY: lint

# mypy must see data_prep/ and experiments/ under the names that they are installed with.
lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed/pointasnl_tf
	ln -s $(CURDIR)/pointasnl_tf/* $(CURDIR)/data_prep $(CURDIR)/experiments build/typed/pointasnl_tf/
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p pointasnl_tf
