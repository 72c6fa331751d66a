"""What a map may be trusted for: the audit, and the comparison with other methods."""
