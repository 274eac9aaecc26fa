"""Every setting, declared once. Each is read from the environment as VEILSTAT_<NAME>."""

from pathlib import Path

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="VEILSTAT_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Path("veilstat-data")
    database_url: SecretStr | None = None
    steward_key: SecretStr | None = Field(None, min_length=16)
    dask_scheduler: str | None = None
    max_upload_bytes: int = Field(2**35, gt=0)
    max_body_bytes: int = Field(2**22, gt=0)
    max_queued: int = Field(64, gt=0)
    max_requests_per_second: float = Field(1000, gt=0)
    log_requests: bool = True
    lease_seconds: float = Field(30, ge=2)
