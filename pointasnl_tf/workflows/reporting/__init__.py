"""Checking a survey: a summary and a small map of each tile, and the tables and maps of all of them."""
