"""Python runs this at start in each process of a scripted deployment."""

import os
from pathlib import Path

import keynodes
from tests.support.script import scripted

keynodes.train = scripted(keynodes.train, Path(os.environ["SCRIPT_FOLDER"]))

if method := os.environ.get("SCRIPT_START_METHOD"):
    import billiard

    billiard.set_start_method(method, force=True)
