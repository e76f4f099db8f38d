"""Evaluations: variants that ran the same tasks, from the `trials` table to a report on each."""
