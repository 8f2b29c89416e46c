"""Other libraries doing autodal's job. These modules run in the peers' environment, .venv-bench."""
