"""Right answers of a real model, without and with streamkit."""
