"""What processes share about their clients: open streams, relayed messages and sent forms."""
