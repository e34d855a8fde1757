"""Declare a stage and run it as a job, with its digests, checkpoints, device and progress."""
