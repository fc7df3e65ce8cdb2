"""What the calls of all families share: the registry, arguments, warnings and fallbacks."""
