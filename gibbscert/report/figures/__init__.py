"""Figures. Each function takes what was read from artifacts and returns a matplotlib figure."""
