"""Put a certified network to use: load it, read new rows for it, and export it."""
