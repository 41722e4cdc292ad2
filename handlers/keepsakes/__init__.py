"""What is kept from good days for hard ones."""
