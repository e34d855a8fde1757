"""Measurements of speed, memory and coverage. docs/results/performance.md says how to run them."""
