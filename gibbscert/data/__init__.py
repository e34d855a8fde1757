"""From columns or arrays to the rows that are certified: labels, splits, groups and encoding."""
