"""Mirrors, work trees, diffs and pushes."""
