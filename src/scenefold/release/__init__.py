"""Write, publish, read, compare and verify dataset releases."""
