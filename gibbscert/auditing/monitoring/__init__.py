"""`gibbscert monitor`: a deployed model on new batches of rows."""
