"""Evaluate first-order formulas on a release's scene models, and translate or export models."""
