"""Comparing two datasets: one engine, and its reconcile and ports views."""
