"""The former name of `inference`."""
