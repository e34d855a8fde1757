"""The certified network as a file that runs without gibbscert."""
