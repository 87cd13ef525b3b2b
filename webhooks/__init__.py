"""A signed delivery goes in and a typed event comes out. One module per forge, and no I/O."""
