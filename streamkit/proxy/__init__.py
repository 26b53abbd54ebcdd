"""`streamkit serve`: the middleware around an app that forwards."""
