"""Copying a user's torch module, and checking that it can be certified."""
