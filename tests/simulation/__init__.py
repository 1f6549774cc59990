"""A deterministic simulation of filter, invalidate and the sweep. docs/guarantees.md says what it checks."""
