"""The groups in the data: which there are, which are distinct, and what sets each apart."""
