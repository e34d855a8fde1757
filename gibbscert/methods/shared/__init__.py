"""Provide the stages and helpers that the methods share."""
