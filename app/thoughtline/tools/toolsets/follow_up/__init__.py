"""The `follow_up` toolset. It is listed on request, and answers wherever `notes` does."""
