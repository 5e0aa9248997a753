"""Random walk samplers, and the graph preprocessing that walk-based methods require."""
