"""How people and OAuth clients get in, and how that ends."""
