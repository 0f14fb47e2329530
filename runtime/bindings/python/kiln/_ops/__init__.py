"""One function for each op. The package's docstring says what they share."""
