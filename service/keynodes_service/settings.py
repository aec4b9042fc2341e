"""Everything an operator can set. Each field is a `KEYNODES_*` variable."""

import base64
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from keynodes.limits import Limits


class ServiceLimits(Limits):
    storage_bytes: int = Field(2**40, gt=0, description="Of a project's datasets and models.")
    queued_jobs: int = Field(10_000, gt=0, description="Of a project, waiting for a worker.")
    requests_per_second: int = Field(50_000, gt=0, description="Of a project, to one process.")
    request_seconds: float = Field(60, gt=0, description="Of a model's work on one request.")
    score_seconds: float = Field(3600, gt=0, description="Of a model's work on a scored file.")
    job_seconds: float = Field(86_400, gt=0, description="Of one attempt at a job.")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="KEYNODES_",
        env_nested_delimiter="_",
        env_nested_max_split=1,
        env_ignore_empty=True,
        hide_input_in_errors=True,
        frozen=True,
    )

    data_dir: Path = Path("keynodes-data")
    database_url: SecretStr | None = None
    database_wait_seconds: float = Field(60, ge=0)
    broker_url: SecretStr | None = None
    broker_queue: str = "keynodes"
    lease_seconds: float = Field(60, ge=1, le=86_400)
    cores: int | None = Field(None, ge=1)
    model_cache_bytes: int = Field(2**29, gt=0)
    request_memory_bytes: int = Field(2**29, gt=0)
    stall_seconds: float = Field(20, ge=1)
    drift_keep_days: int = Field(30, ge=1, le=366)
    drift_alert_hours: int = Field(24, ge=1, le=24 * 366)
    admin_key: SecretStr | None = None
    webhook_hosts: Annotated[frozenset[str], NoDecode] = frozenset()
    webhook_secret: SecretStr | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    limits: ServiceLimits = ServiceLimits()

    @field_validator("log_level", mode="before")
    @classmethod
    def _any_case(cls, level: str) -> str:
        return level.lower()

    @field_validator("broker_url")
    @classmethod
    def _is_redis(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("redis://", "rediss://")):
            raise ValueError("must start with redis:// or rediss://")
        return url

    @field_validator("admin_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        if key and not all("!" <= character <= "~" for character in key.get_secret_value()):
            raise ValueError("must be printable ASCII, without spaces")
        return key

    @field_validator("webhook_hosts", mode="before")
    @classmethod
    def _split_hosts(cls, hosts: object) -> object:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    @field_validator("webhook_secret")
    @classmethod
    def _is_standard_secret(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret:
            try:
                key = base64.b64decode(
                    secret.get_secret_value().removeprefix("whsec_"), validate=True
                )
            except ValueError:
                key = b""
            if len(key) < 24:
                raise ValueError("must be whsec_ and the base64 of at least 24 random bytes")
        return secret

    @model_validator(mode="after")
    def _webhooks_are_signed(self) -> Self:
        if self.webhook_hosts and not self.webhook_secret:
            raise ValueError("KEYNODES_WEBHOOK_HOSTS needs KEYNODES_WEBHOOK_SECRET to sign with")
        return self
