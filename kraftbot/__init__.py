"""A self-hosted forge bot that measures, repairs and judges pull requests."""
