"""Community detection."""
