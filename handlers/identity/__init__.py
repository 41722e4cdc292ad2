"""From a reading to a coherence, and the crisis protocol that follows."""
