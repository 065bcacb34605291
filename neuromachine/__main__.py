"""`python -m neuromachine` is the `neuromachine` command."""

import sys

from neuromachine.cli import main

sys.exit(main())
