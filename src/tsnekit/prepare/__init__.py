"""From a table to features."""
