"""What the coach takes in, keeps and gives out."""
