"""Chain, library and policy files: their models, and errors that name file and line."""
