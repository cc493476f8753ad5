"""Tell whether a query gives the same rows when it is run on a few runs at a time. When in doubt, it does not.

Such a query is separable: it can be spread over a cluster, or stored run by run. All its joins, groups and windows
use a key, which is a column that tells a row's run: `run` or `trace_id`, under any alias.
"""
