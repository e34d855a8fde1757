"""Certify a mean-field posterior, which is trained by variational inference."""
