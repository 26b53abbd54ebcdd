"""What the APIs that are served through chat completions have in common."""
