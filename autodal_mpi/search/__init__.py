"""Hyperparameter searches behind one ask/tell interface. Knows nothing of graphs."""
