"""One small module per command: options in, messages out."""
