"""Measures a server's latency and throughput, directly and through streamkit."""
