"""The desk's view of machines: where their instances are, and what one of them is waiting for."""
