"""The `kraftbot` command."""
