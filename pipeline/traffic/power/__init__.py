"""Power analysis: `replay` measures recent logs, `forecast` turns that into sample sizes, and `plans` joins the two."""
