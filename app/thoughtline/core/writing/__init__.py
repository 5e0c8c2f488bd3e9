"""What each kind of write means, and which session it goes to."""
