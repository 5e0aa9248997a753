"""The results Dataset and its analyses."""
