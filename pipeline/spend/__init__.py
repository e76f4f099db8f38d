"""Where the money goes, and what changed."""
