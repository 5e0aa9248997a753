"""Skip-gram training: objectives, the tile kernel and the training loops."""
