"""The loop: fit, select, ask, save."""
