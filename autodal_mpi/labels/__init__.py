"""Answers, class names, and matching rows."""
