"""Compute the tables that `queries/` declares, in order, and hand them to the store."""
