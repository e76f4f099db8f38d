"""Stage 3, mergeable aggregates: each bucket reduces its unit metrics to moments, which merge exactly."""
