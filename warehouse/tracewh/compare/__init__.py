"""Across runs: the difference of two, the change points of many, and a gate for one."""

OF_HISTORY = ("run_metrics", "labels", "stale_traces", "_run_methods", "_batch_times", "run_jobs", "_run_coverage")
"""What a comparison reads of all runs."""
