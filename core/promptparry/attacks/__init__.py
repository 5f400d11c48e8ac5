"""Built-in scenarios and attack variants."""
