"""Who answers besides a person: a program, or the hidden labels of a simulation."""
