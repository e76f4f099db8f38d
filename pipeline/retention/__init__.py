"""Deleting old rows, and keeping the figures that came from them."""
