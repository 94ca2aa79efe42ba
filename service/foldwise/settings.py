"""Every setting of a server. Each is also the variable `FOLDWISE_<NAME>`."""

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr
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
    log_level: str = Field("info", pattern="^(debug|info|warning|error)$")

    max_upload_mb: PositiveInt = 1024
    max_unpacked_mb: PositiveInt = 4096
    max_columns: PositiveInt = 20_000
    max_json_mb: PositiveInt = 64
    max_json_depth: PositiveInt = 32
    max_candidates: PositiveInt = 100_000
    max_cells: PositiveInt = 1_000_000
    max_queued_jobs: PositiveInt = 1000
    max_running_jobs: PositiveInt = 8
    time_limit: PositiveFloat = 86_400
    fit_time_limit: PositiveFloat = 3600
    memory_mb: PositiveInt | None = None
    worker_memory_mb: PositiveInt | None = None
    kernel_memory_mb: PositiveInt = 1024
    model_cache_mb: PositiveInt = 2048
