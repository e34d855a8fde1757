"""The name by which the gpu profile, and users' copies of it, find the cards."""

from gibbscert.runtime.cards import visible_cards

__all__ = ["visible_cards"]
