"""Measure inter-annotator agreement: `match_counts` counts, and `metrics` derives the scores."""
