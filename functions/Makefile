# Run by `sam build` in a function's folder. SAM's own builder would insist on the runtime's version of Python.
build-%:
	cp app.py "$(ARTIFACTS_DIR)"
