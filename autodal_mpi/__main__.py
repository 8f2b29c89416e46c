"""`python -m autodal_mpi` is the `autodal` command."""

import sys

from autodal_mpi.cli.main import main

sys.exit(main())
