"""What the machines set off: protocols, failure modes, briefing, gate; and `decide`."""
