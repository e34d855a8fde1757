"""The arithmetic of certificates, in numpy and scipy alone."""
