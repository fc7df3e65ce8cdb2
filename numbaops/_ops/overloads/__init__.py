"""What type checkers and editors see of the public functions."""
