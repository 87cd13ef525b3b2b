"""Reading what people write, and keeping what the pull request shows true."""
