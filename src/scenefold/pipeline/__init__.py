"""Plan and execute a build. `steps` declares the work, and `executor` runs and caches it."""
