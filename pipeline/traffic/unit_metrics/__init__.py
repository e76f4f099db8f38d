"""Stage 2, unit metrics: running totals per observation, and from them its value of each metric."""
