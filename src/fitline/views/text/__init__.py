"""What each command prints, and its JSON."""
