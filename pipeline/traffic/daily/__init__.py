"""Daily aggregates: all that later stages need of a day of logs, worked out once."""
