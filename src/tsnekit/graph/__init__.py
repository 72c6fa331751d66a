"""From data to P."""
