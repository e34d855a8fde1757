"""Provide the stages that span experiments: tables, figures, the report and the side studies."""
