"""What every layer uses: errors, the stated limits, memory, precision and random streams."""
