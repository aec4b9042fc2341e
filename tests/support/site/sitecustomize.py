"""Python runs this at start in each process of a scripted deployment."""

import os
from pathlib import Path

import keynodes
from tests.support.script import scripted

keynodes.train = scripted(keynodes.train, Path(os.environ["SCRIPT_FOLDER"]))

if method := os.environ.get("SCRIPT_START_METHOD"):
    import billiard.context

    # As billiard does on macOS. `set_start_method` would fail in the children.
    billiard.context._default_context._default_context = billiard.get_context(method)
