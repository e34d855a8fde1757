"""Certify a finished model from its outputs on new rows, and monitor it in use."""
