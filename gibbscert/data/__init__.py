"""Turn columns or arrays into the rows that are certified: labels, splits, groups and encoding."""
