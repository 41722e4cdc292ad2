"""The numbers and the wording that a host may change."""
