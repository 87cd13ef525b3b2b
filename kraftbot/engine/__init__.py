"""The rules, as one pure transition. No I/O and no clock."""
