"""Scratch space on the PostgreSQL and Redis that the tests share.

KEYNODES_TEST_POSTGRES and KEYNODES_TEST_REDIS say where they are.
"""

import os
import secrets
from contextlib import contextmanager

import psycopg
import pytest
import redis
from sqlalchemy import make_url

POSTGRES = os.environ.get("KEYNODES_TEST_POSTGRES", "postgresql://postgres@127.0.0.1:5432/postgres")
REDIS = os.environ.get("KEYNODES_TEST_REDIS", "redis://127.0.0.1:6379/0")


def missing(reason):
    """Skip the test, except in CI, where nothing may go untested."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@contextmanager
def scratch_database(options=""):
    """The URL of a new, empty PostgreSQL database."""
    try:
        admin = psycopg.connect(POSTGRES, autocommit=True, connect_timeout=5)
    except psycopg.OperationalError:
        missing("needs PostgreSQL: set KEYNODES_TEST_POSTGRES")
    name = f"keynodes_test_{secrets.token_hex(6)}"
    with admin:
        admin.execute(f"CREATE DATABASE {name} {options}")
        try:
            yield make_url(POSTGRES).set(database=name).render_as_string(hide_password=False)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def scratch_queue():
    """The settings for a Redis queue of the test's own."""
    name = f"keynodes-test-{secrets.token_hex(6)}"
    with redis.Redis.from_url(REDIS, socket_connect_timeout=5) as client:
        try:
            client.ping()
        except redis.ConnectionError:
            missing("needs Redis: set KEYNODES_TEST_REDIS")
        try:
            yield {"broker_url": REDIS, "broker_queue": name}
        finally:
            client.delete(name, f"_kombu.binding.{name}")
