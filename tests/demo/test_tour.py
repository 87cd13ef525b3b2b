import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def test_the_demo_goes_through(tmp_path):
    ran = subprocess.run(
        [sys.executable, "-m", "kraftbot", "demo"], cwd=tmp_path, capture_output=True, text=True
    )

    assert ran.returncode == 0, ran.stderr
    told = [
        "F401",
        "pushed",
        "The judge stopped the loop",
        "maya on test_prices.py",
        "Ready to merge?",
        "Merged",
    ]
    positions = [ran.stdout.index(words) for words in told]
    assert positions == sorted(positions)
