"""Gradient descent, Adam and the autoencoder that SDNE trains with them."""
