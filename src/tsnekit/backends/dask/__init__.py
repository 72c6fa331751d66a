"""The stages between data and P, on Dask's workers. Importing this package imports Dask."""

from tsnekit.runtime.extras import import_extra

import_extra("distributed", "Work on Dask's workers", '"dask[distributed]"')
