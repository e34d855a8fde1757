import sys

from gibbscert.cli.main import main

sys.exit(main())
