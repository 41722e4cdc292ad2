"""From a message's key, through the gate, to the person."""
