"""Effective samples of U a second, at β = 1: ours and BlackJAX's."""
