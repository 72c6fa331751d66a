"""From data to P: `calibrate(find_neighbors(X), perplexity)`."""

from tsnekit.graph.neighbors import find_neighbors
from tsnekit.graph.perplexity import calibrate
from tsnekit.graph.records import Affinities, Neighbors

__all__ = ["Affinities", "Neighbors", "calibrate", "find_neighbors"]
