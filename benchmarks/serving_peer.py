"""A scikit-learn model behind FastAPI: as it is usually written, and written for speed."""

import os

import joblib
from fastapi import FastAPI
from pydantic import BaseModel, create_model

app = FastAPI()
model = joblib.load(os.environ["MODEL_FILE"])

Row = create_model("Row", **{f"x{i}": float for i in range(model.n_features_in_)})


class NamedRows(BaseModel):
    rows: list[Row]


class Matrix(BaseModel):
    rows: list[list[float]]


class Reply(BaseModel):
    predictions: list[float]


@app.post("/plain")
def plain(request: NamedRows):
    """Inputs by name, a blocking handler, and a dict for FastAPI to encode."""
    rows = [list(vars(row).values()) for row in request.rows]
    return {"predictions": model.predict(rows).tolist()}


@app.post("/tuned")
async def tuned(request: Matrix) -> Reply:
    """Inputs by position, on the event loop, and a typed reply that pydantic encodes."""
    return Reply(predictions=model.predict(request.rows).tolist())
