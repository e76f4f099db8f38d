"""The former name of pipeline.steps, until the last tests have switched."""
