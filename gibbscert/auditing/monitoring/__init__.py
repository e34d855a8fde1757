"""Watch a deployed model on new batches of rows, as `gibbscert monitor`."""
