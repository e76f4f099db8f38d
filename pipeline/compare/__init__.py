"""A report from one file with a row per user or trial, and no project file."""
