"""The losses that networks are trained on, and those that are certified."""
