"""`gibbscert verify`, and what the methods' rechecks share."""
