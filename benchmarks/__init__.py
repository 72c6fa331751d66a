"""Timings. `python -m benchmarks` runs tsnekit beside its peers; each other module says what it times."""
