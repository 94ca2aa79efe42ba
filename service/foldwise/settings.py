"""Every setting of a server. Each is also the variable `FOLDWISE_<NAME>`."""

import re

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

MB = 1024 * 1024


class Settings(BaseSettings):
    """Frozen, and passed to whatever needs it."""

    model_config = SettingsConfigDict(env_prefix="FOLDWISE_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    db: str = "foldwise.db"
    workers: PositiveInt | None = None
    dask: str | None = None
    api_key: SecretStr | None = None
    allowed_hosts: str = ""
    cors_origins: str = ""
    root_path: str = ""
    log_level: str = Field("info", pattern="^(debug|info|warning|error)$")

    max_upload_mb: PositiveInt = 1024
    max_unpacked_mb: PositiveInt = 4096
    max_columns: PositiveInt = 20_000
    max_json_mb: PositiveInt = 64
    max_json_depth: PositiveInt = 32
    max_candidates: PositiveInt = 100_000
    max_cells: PositiveInt = 1_000_000
    max_queued_jobs: PositiveInt = 1000
    max_running_jobs: PositiveInt = 64
    time_limit: PositiveFloat = 86_400
    fit_time_limit: PositiveFloat = 3600
    request_time_limit: PositiveFloat = 1800
    memory_mb: PositiveInt | None = None
    worker_memory_mb: PositiveInt | None = None
    kernel_memory_mb: PositiveInt = 1024
    model_cache_mb: PositiveInt = 2048

    @field_validator("cors_origins")
    @classmethod
    def _as_browsers_write_them(cls, value: str) -> str:
        origins = [each.rstrip("/").lower() for each in value.replace(",", " ").split()]
        if not all(re.fullmatch(r"\*|[a-z][\w+.-]*://[^/*]+", each) for each in origins):
            raise ValueError("Give each origin whole and with no path, as https://shop.example")
        return " ".join(re.sub(r"^(https:.*):443$|^(http:.*):80$", r"\1\2", o) for o in origins)

    @field_validator("root_path")
    @classmethod
    def _one_leading_slash(cls, value: str) -> str:
        path = f"/{value.strip('/')}".rstrip("/")
        if not re.fullmatch(r"(/[\w.~@+-]+)*", path, re.ASCII):
            raise ValueError("Give only the path, such as /foldwise")
        return path
