"""What is shown of the log: briefs, handoffs, digests and pages of steps."""
