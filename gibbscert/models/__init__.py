"""Networks, their prior, the bounded loss and its gradient."""
