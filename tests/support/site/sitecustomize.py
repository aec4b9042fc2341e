"""Python runs this at start in each process of a scripted deployment."""

import os
from pathlib import Path

import keynodes
from tests.support.script import scripted

keynodes.train = scripted(keynodes.train, Path(os.environ["SCRIPT_FOLDER"]))
