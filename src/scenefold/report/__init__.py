"""Compute a build's metrics and render the dashboard that shows them."""
