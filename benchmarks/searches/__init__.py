"""The hyperparameter searches compared on autodal's own objective, and the table of warm starts."""
