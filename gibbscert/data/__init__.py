"""Readers, downloads and the description of preprocessing."""
