"""Tokenization of text, and inference of the separator, header and column roles of a table."""
