"""Read files into typed columns or arrays, with one module for each format."""
