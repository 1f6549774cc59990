"""The AWS edge: adapters for the ports, and the events that reach the three functions."""
