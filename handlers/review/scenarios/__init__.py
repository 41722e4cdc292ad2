"""What a scenario can say of the coach."""
