PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
INSTALLED := $(VENV)/.installed
LABEL_STUDIO := $(CURDIR)/$(VENV)/label-studio
FIFTYONE := $(CURDIR)/$(VENV)/fiftyone
TORCH := $(CURDIR)/$(VENV)/torch
PRINT_SITE_PACKAGES := import sysconfig; print(sysconfig.get_path("purelib"))
NODE_INSTALLED := node_modules/.installed

.PHONY: install install-label-studio install-torch test test-fast test-fiftyone lint docs api-types bench lock

install: $(INSTALLED)

$(INSTALLED): requirements.txt pyproject.toml
	test -x $(VENV)/bin/python || $(PYTHON) -m venv $(VENV)
	"$(BIN)/python" -m pip install --quiet uv
	"$(BIN)/uv" pip install --quiet --compile-bytecode --python "$(BIN)/python" -r requirements.txt -e .
	@# Tests compare scores with its ActivityNet evaluator, which needs none of its dependencies.
	"$(BIN)/uv" pip install --quiet --no-deps --python "$(BIN)/python" mmaction2==1.2.0
	touch $@

# The tests start this server, on a copy of the migrated database. Its dependencies conflict with ours.
install-label-studio: $(INSTALLED)
	"$(BIN)/uv" venv --quiet --allow-existing --python "$(BIN)/python" "$(LABEL_STUDIO)"
	"$(BIN)/uv" pip install --quiet --python "$(LABEL_STUDIO)/bin/python" label-studio==1.23.2
	env -i HOME="$(LABEL_STUDIO)" COLLECT_ANALYTICS=false LATEST_VERSION_CHECK=false SENTRY_DSN= \
		FRONTEND_SENTRY_DSN= "$(LABEL_STUDIO)/bin/label-studio" version \
		--database "$(LABEL_STUDIO)/migrated.sqlite3" >/dev/null

# Some tests run PyTorch here. In the main environment, `datasets` would import it in every test.
# A .pth file adds the main environment's packages, which pip, unlike uv, counts as installed.
install-torch: $(INSTALLED)
	"$(BIN)/python" -m venv --without-pip "$(TORCH)"
	echo "import site; site.addsitedir('$$("$(BIN)/python" -c '$(PRINT_SITE_PACKAGES)')')" \
		> "$$("$(TORCH)/bin/python" -c '$(PRINT_SITE_PACKAGES)')/main-environment.pth"
	"$(TORCH)/bin/python" -m pip install --quiet --no-compile --no-warn-conflicts \
		torch==2.13.0 transformers==5.27.1 accelerate==1.16.0 lm-eval==0.4.13 torchcodec==0.13.0
	@# Most of its dependencies serve models that the tests do not run. It fails with filelock 4.
	"$(TORCH)/bin/python" -m pip install --quiet --no-compile --no-deps \
		lmms-eval==0.7.3 filelock==3.20.0 loguru==0.8.0 pillow==13.1.0
	@# Each start of a harness would spend 5 to 10 s on parsing its built-in tasks.
	find "$(TORCH)"/lib/python*/site-packages/lm*_eval/tasks -name '*.yaml' -delete
	@# Compile only the modules that are imported, a small part of these packages.
	PYTHONDONTWRITEBYTECODE= "$(TORCH)/bin/python" -c "import lm_eval.evaluator, lm_eval.models.huggingface, lmms_eval.evaluator"

$(NODE_INSTALLED): package.json package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund
	touch $@

test: $(INSTALLED)
	@# The tests start hundreds of interpreters, which may not be allowed to write bytecode.
	"$(BIN)/python" -m compileall -q src
	PATH="$(BIN):$$PATH" pytest -n 3 --dist loadfile --no-loadscope-reorder

test-fast: $(INSTALLED)
	PATH="$(BIN):$$PATH" pytest -n 2 --dist worksteal -m "not external and not slow"

# FiftyOne has its own environment. MongoDB comes from conda-forge, and not from fiftyone-db, whose
# build script downloads it.
$(FIFTYONE)/.installed: | $(INSTALLED)
	"$(BIN)/uv" venv --quiet --allow-existing --python "$(BIN)/python" "$(FIFTYONE)"
	echo fiftyone-db > "$(FIFTYONE)/excludes.txt"
	"$(BIN)/uv" pip install --quiet --python "$(FIFTYONE)/bin/python" \
		--excludes "$(FIFTYONE)/excludes.txt" fiftyone==1.22.1
	micromamba create --yes --quiet --prefix "$(FIFTYONE)/mongodb" --channel conda-forge mongodb=8
	touch $@

test-fiftyone: $(FIFTYONE)/.installed
	PATH="$(BIN):$$PATH" pytest tests/fiftyone

lint: $(INSTALLED) $(NODE_INSTALLED)
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/lint-imports" --no-logo
	"$(BIN)/mypy"
	node_modules/.bin/tsc --project tsconfig.json
	node_modules/.bin/tsc --project tsconfig.report.json

docs: $(INSTALLED)
	"$(BIN)/python" -m scenefold.report.reference docs

api-types: $(INSTALLED)
	"$(BIN)/python" tests/helpers/api_types.py

bench: $(INSTALLED)
	"$(BIN)/python" -m benchmarks $(BENCH)

lock:
	"$(BIN)/uv" pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate \
		--no-emit-package scenefold --custom-compile-command "make lock" pyproject.toml -o requirements.txt

include airflow.mk
