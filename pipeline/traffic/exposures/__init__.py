"""Stage 1, exposures: which unit was on which variant from when, and so whose each request and event is."""
