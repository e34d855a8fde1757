"""Measurements of speed, memory and coverage. docs/performance.md says how to run them."""
