"""The tool loop. It never asks which model runs."""
