"""The transformation graph (Khurana, Samulowitz and Turaga, AAAI 2018)."""
