"""What the methods that score whole sets of columns have in common."""
