"""From P to a map: `optimize(affinities, Settings(...))`."""

from tsnekit.layout.fitting import Map, optimize
from tsnekit.layout.settings import Settings

__all__ = ["Map", "Settings", "optimize"]
