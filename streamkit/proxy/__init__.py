"""`streamkit serve`."""
