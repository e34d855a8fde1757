"""The stages that span experiments: tables, figures, the report and the side studies."""
