"""`python -m chai_hf` is the `chai-hf` command."""

from chai_hf.app.cli import main

raise SystemExit(main())
