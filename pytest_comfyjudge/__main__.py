"""`python -m pytest_comfyjudge`, the same as `comfyjudge`."""

from .cli import main

raise SystemExit(main())
