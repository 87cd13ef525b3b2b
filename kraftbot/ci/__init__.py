"""Telling CI that the infrastructure broke from CI that the code broke."""
