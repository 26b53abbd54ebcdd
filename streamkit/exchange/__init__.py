"""One client request, from its body to the last of its answer, without I/O."""
