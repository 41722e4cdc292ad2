"""What runs `decide` against a store or in memory. Internal: the way in is `Controller`."""
