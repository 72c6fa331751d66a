"""From P to a map."""
