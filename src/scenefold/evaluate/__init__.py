"""Evaluate systems against a release: generate entailment test sets and score results."""
