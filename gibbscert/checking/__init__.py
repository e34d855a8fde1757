"""What the audits of all methods share."""
