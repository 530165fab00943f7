"""What each seed said about each test clip, and all that is measured from it."""
