"""Draw the figures. Each function takes the content of result files, and returns a matplotlib
figure."""
