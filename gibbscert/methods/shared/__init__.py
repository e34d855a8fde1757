"""The stages and helpers that the methods share."""
