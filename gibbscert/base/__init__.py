"""Provide what every layer uses: errors, events, files, limits, memory and random streams."""
