"""Provide the methods, one folder each, with their shared stages, reports and verification.

docs/contributing.md says what a method's folder holds.
"""
