"""File formats: atomic, versioned, and free of pickles."""
