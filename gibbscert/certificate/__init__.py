"""Define a certificate and its claims, read it in every format, and check its sums."""
