"""Baseline implementations without scenefold, which produce the same labels, scenes and facts."""
