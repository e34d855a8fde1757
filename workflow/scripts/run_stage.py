"""Run one stage of the gibbscert in a given folder: run_stage.py PACKAGE SCRIPT [options].

The package is loaded from its folder, not through sys.path: where gibbscert is installed, its
parent is the host's site-packages, which must not show through a rule's conda environment.
"""

import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    start = Path(sys.argv[1]) / "__init__.py"
    spec = importlib.util.spec_from_file_location("gibbscert", start)
    assert spec is not None and spec.loader is not None
    sys.modules["gibbscert"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["gibbscert"])
    sys.exit(importlib.import_module("gibbscert.jobs.launch").main(sys.argv[2:]))
