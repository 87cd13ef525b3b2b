"""What kraftbot asks of a forge, and a folder per forge that answers."""
