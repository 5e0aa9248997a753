"""The Geometric Chung-Lu divergence."""
