"""Define the codes of predictions and labels that name no class."""

NO_PREDICTION = -1  # a tie, an empty cell, or an answer outside the classes
ABSTAINED = -2
UNKNOWN_LABEL = -3  # in a monitored batch, a class that was not certified
