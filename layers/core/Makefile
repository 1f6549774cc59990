# Run by `sam build`. pip fetches Lambda's wheels under any Python on any machine, so Docker is not needed.
RUNTIME := 3.13
WHEELS ?= --python-version $(RUNTIME) --platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 \
	--platform manylinux_2_26_aarch64 --platform manylinux2014_aarch64
TARGET := $(ARTIFACTS_DIR)/python

# A layer is read-only: what is not compiled here is compiled again at every cold start.
build-CoreLayer:
	python3 -m pip install --quiet --no-deps --no-compile --only-binary :all: $(WHEELS) \
		--requirement requirements.txt --target "$(TARGET)"
	cp -R changegate "$(TARGET)"
	cd "$(TARGET)" && rm -rf bin changegate/cli changegate/demo changegate/local
	find "$(TARGET)" -type d \( -name __pycache__ -o -path '*/numpy/*' -name tests \) -prune -exec rm -rf {} +
	if python$(RUNTIME) -c '' 2>/dev/null; \
	then python$(RUNTIME) -m compileall -q --invalidation-mode unchecked-hash -s "$(ARTIFACTS_DIR)" -p /opt "$(TARGET)"; \
	else echo "python$(RUNTIME) is not on PATH: the layer is not byte-compiled, and cold starts will be slower."; fi
