"""Provide `gibbscert verify`, and the code that the methods' own checks share."""
