"""Sentences, tables, figures and pages."""
