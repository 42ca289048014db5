"""Other implementations that tailrace is tested and timed against, each started on loopback.

A module named after a backend has a context manager `serve()`, which yields a `server.Catalog`.
"""
