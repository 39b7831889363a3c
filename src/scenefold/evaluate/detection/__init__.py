"""Score a detector's predictions against a release's labels."""
