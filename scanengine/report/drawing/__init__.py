"""Charts on matplotlib's Axes. A picture and its CSV file come from the same marks."""
