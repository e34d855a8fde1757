"""Effective samples of U a second, at β = 1: ours, BlackJAX's, and another checkout's."""
