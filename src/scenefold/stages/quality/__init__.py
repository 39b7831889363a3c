"""Estimate each annotator's errors, and the labels' completeness, from shared videos."""
