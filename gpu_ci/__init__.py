"""Runs the live checks against real servers: python -m gpu_ci --help"""
