"""Downstream tasks that evaluate an embedding against labels and held-out edges."""
