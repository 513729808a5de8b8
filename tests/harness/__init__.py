"""Runs gctrace and its targets, for the end-to-end tests and the benchmark."""
