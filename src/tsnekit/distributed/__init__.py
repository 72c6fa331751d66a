"""The stages between data and P, on the workers of a Dask cluster. Importing this package imports Dask."""

from tsnekit.runtime.extras import import_extra

import_extra("distributed", "Work on a cluster", '"dask[distributed]"')
