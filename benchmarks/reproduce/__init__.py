"""The experiments of the AutoDAL paper, their figures, and a verdict on each of its claims."""
