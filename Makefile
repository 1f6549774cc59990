# Every target sets up what it needs. The prerequisites are make and Python 3.11 or newer.
PYTHON ?= python3
BIN := .venv/bin
VENV := .venv/.installed
SAM := SAM_CLI_TELEMETRY=0 PATH="$(CURDIR)/.venv-sam/bin:$$PATH" sam
COMPILE := uv pip compile --quiet --python-version 3.11 --no-header --no-annotate

.PHONY: test demo lint build deploy e2e bench simulate openapi requirements

test: $(VENV)
	$(BIN)/python -m pytest $(ARGS)

# make demo [OLD=a.csv NEW=b.csv] [ID=sku] [EXCLUDE=seenAt]
demo: $(VENV)
	@$(BIN)/changegate demo $(if $(OLD),"$(OLD)") $(if $(NEW),"$(NEW)") $(if $(ID),--id "$(ID)") \
		$(if $(EXCLUDE),--exclude "$(EXCLUDE)") $(ARGS)

# Circular dependencies show only once SAM's resources have been expanded, so the template is linted twice.
lint: $(VENV) .venv-sam/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/cfn-lint template.yaml
	.venv-sam/bin/python tools/transform.py template.yaml .aws-sam/transformed.json
	$(BIN)/cfn-lint .aws-sam/transformed.json

build: $(VENV) .venv-sam/.installed
	$(SAM) build
	$(BIN)/python -m tools.check_bundle .aws-sam/build

deploy: build
	$(SAM) deploy $(ARGS)

# The emulator runs functions on this machine, so their layer is built from this machine's wheels.
e2e: $(VENV) .venv-sam/.installed .venv-ministack/.installed
	WHEELS= $(SAM) build --build-dir .aws-sam/e2e
	$(BIN)/python -m tools.e2e .aws-sam/e2e/template.yaml

bench: $(VENV)
	$(BIN)/python -m benchmarks $(ARGS)

simulate: $(VENV)
	$(BIN)/python -m tests.simulation --seeds 100000

openapi: $(VENV)
	$(BIN)/python -m tools.openapi docs/openapi.json

# After a change to the dependencies in pyproject.toml. Needs uv; ARGS=--upgrade moves the pins.
requirements:
	$(COMPILE) $(ARGS) --universal pyproject.toml --extra dev -o requirements-dev.txt
	$(COMPILE) $(ARGS) --python-platform linux pyproject.toml -c requirements-dev.txt -o layers/core/requirements.txt
	$(COMPILE) $(ARGS) --universal --group sam -o tools/requirements-sam.txt
	$(COMPILE) $(ARGS) --universal --group ministack -o tools/requirements-ministack.txt

$(VENV): requirements-dev.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-deps -r requirements-dev.txt -e .
	$(BIN)/python -m compileall -q layers/core/changegate
	touch $@

.venv-%/.installed: tools/requirements-%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-deps -r $<
	touch $@
