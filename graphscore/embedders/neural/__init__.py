"""Shared code of the graph neural networks. Only `layers` and `training` import torch."""
