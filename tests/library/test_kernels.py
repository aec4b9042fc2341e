import json
import subprocess
import sys
from pathlib import Path


def test_compile_kernels_leaves_nothing_for_a_job_or_a_request_to_compile():
    script = Path(__file__).with_name("signatures.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    before, after = json.loads(done.stdout)
    assert "take_steps" in after and after == before
    assert {name: len(found) for name, found in after.items()} == dict.fromkeys(after, 1)
