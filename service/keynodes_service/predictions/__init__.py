"""Answering from trained models."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.types import ASGIApp

from keynodes_service.context import Context


@asynccontextmanager
async def lifespan(api: FastAPI, context: Context) -> AsyncIterator[None]:
    yield


def fast_path(api: FastAPI, context: Context) -> ASGIApp:
    return api
