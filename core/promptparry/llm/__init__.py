"""Model connections, retries, prices and the embedded model."""
