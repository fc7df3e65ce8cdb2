"""The path from a public function to its kernel, and what the families of ops share on it."""
