"""The I/O around an exchange."""
