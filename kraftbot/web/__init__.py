"""The HTTP side: intake, health and the operator's pages."""
