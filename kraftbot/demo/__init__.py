"""A local stand-in for GitHub, shared by `kraftbot demo` and the tests."""
