"""Declare and check the keys of a config, and resolve them into each experiment's settings."""
