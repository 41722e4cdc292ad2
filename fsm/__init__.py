"""The vocabulary (signals, effects, state, profile, calendar) and the two main machines."""
