"""Properties and coverage-guided harnesses. docs/fuzzing.md says how to run them long."""
