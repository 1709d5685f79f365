"""Labelling many files as one survey: where they lie, what each sees of the others, and which are done already."""
