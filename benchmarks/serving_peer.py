"""How a scikit-learn model is commonly served: FastAPI, with pydantic for the request and reply."""

import os

import joblib
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
model = joblib.load(os.environ["MODEL_FILE"])


class Request(BaseModel):
    rows: list[list[float]]


class Reply(BaseModel):
    predictions: list[float]


@app.post("/predict")
async def predict(request: Request) -> Reply:
    return Reply(predictions=model.predict(request.rows).tolist())
