"""A run's folder: its settings, checkpoint, TensorBoard events and report."""
