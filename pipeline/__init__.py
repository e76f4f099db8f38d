"""Logs in, a static site of experiment reports out."""
