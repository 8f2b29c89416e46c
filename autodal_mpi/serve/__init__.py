"""The server behind `autodal label`."""
