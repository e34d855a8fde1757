"""From bytes to typed columns or arrays, with one file for each format."""
