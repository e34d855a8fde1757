"""The two predictions that name no class. A tie or an unknown answer is NO_PREDICTION."""

NO_PREDICTION, ABSTAINED = -1, -2
