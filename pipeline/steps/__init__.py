"""The pipeline as plain functions: ingest, aggregate, analyse, render and publish. None runs the one before it."""
