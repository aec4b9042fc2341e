"""What accuracy.py, selection.py and forecast.py share, and the peers' recorded figures."""

from pathlib import Path

RECORDED = Path(__file__).parent
