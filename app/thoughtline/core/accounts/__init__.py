"""Who is calling, their grants and open streams, and the audit record."""
