"""Table, signal, image and text features."""
