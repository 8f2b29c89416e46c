"""Time and memory of whole processes: autodal beside its peers, and on inputs of many shapes."""
