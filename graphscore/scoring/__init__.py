"""The Geometric Chung-Lu model, its fit, the search over α, divergences and ranking."""
