"""Chat completions: what every upstream speaks."""
