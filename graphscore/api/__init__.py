"""Public functions: coerce the inputs, call the lower layers, and label the results."""
