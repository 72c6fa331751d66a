"""Whole jobs, from a file to its results."""
