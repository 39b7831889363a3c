"""Build the review queue: the problems that rules cannot resolve and a reviewer must decide."""
