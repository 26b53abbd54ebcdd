"""`check` with a user's own agent and cases, across models and wordings."""
