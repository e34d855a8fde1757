"""What every layer uses: the stated limits, the memory at hand, and random streams."""
