"""The one way from rows to a map, and from new rows to their places. It needs no scikit-learn."""
