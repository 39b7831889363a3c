"""Access to video files: listing, duration probing and frame extraction."""
