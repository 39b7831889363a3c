"""Serve the review page, the Words screen and their JSON API."""
