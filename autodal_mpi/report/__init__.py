"""Summaries, plots and HTML pages, made from a run file alone."""
