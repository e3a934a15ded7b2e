"""Runs any method under one budget, confirms what it finds, and makes the recipe."""
