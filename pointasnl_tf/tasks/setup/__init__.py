"""Working out a task's settings from the user's labelled clouds."""
