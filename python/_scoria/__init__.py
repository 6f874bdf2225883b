"""What the wheel's packages share. It imports no NumPy, so that commands start quickly."""
