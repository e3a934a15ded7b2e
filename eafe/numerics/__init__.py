"""Compiled building blocks that know nothing of tables or features."""
