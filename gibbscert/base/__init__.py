"""What every layer uses: errors, events, files, the stated limits, memory and random streams."""
