"""What the factorization methods share."""
