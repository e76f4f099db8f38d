"""From sufficient statistics to verdicts, checks and recommendations. `results.analyse` is the way in."""
