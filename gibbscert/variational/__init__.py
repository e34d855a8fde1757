"""The mean-field baseline."""
