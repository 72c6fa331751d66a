"""Scores of a map."""
