"""Turn certificates into sentences, tables, figures and pages."""
