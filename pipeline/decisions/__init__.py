"""Decisions: freezing a report's figures in a file, and following what happened afterwards."""
