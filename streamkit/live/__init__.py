"""Measuring a live server: its faults, its contracts and its speed."""
