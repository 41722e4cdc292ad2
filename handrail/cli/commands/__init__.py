"""One module for each command, with a `command` function and the `PANEL` that lists it."""
