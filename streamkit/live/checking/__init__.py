"""`streamkit check`: fixed contracts, and what the server's answers show of its set-up."""
