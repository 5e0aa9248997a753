"""One module a method, named after it. What they share lives in the subpackages."""
