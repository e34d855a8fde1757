"""The time that a user waits for a right answer, with our sampler and with BlackJAX's."""
