"""Benchmarks and the paper's experiments. Run them from the checkout: they are not installed with autodal."""
