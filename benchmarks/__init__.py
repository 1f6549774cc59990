"""The product and its peers, measured in one run. docs/performance.md gives the method."""
