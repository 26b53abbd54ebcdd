"""What is told of a request: to the log, to hooks, to metrics and to saved files."""
