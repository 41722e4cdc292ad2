"""What the coach's commands read from and write to a terminal."""
