"""Recipes that fetch and prepare the benchmark data. Run `python -m data --help` from the checkout."""
