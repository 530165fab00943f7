"""Many models on the hardware at hand: the seed axis, and several hosts."""
