import csv
import io

import numpy as np
import polars as pl
import pytest

from keynodes.tables import write_csv


def test_columns_of_every_kind():
    columns = {
        "a": np.array([-1.5, np.nan]),
        "b": [True, None],
        "c": pl.Series(["-2", 'x,"y"']),
        "d": range(2),
    }
    assert write_csv(columns) == b'a,b,c,d\n-1.5,true,-2,0\n,,"x,""y""",1\n'
    assert write_csv({"a": [1, None]}, header=False) == b'1\n""\n'
    assert write_csv({"a": [], "b": []}) == b"a,b\n"


@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1", "a;=1", 'a;"=1']
)
@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_can_start_a_formula(text, separator):
    written = write_csv({text: [text], "kind": pl.Series([text], dtype=pl.Categorical)}).decode()
    for row in csv.reader(io.StringIO(written, newline=""), delimiter=separator):
        assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in row)
