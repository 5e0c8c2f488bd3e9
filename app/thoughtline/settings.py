"""Settings, from `THOUGHTLINE_*` variables or a `.env` file in the working folder."""

from pathlib import Path

import platformdirs
from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="THOUGHTLINE_", env_file=".env", env_ignore_empty=True, extra="ignore"
    )

    database_url: str | None = Field(
        None, description="A `postgresql://` or `sqlite:///` URL. Unset: a file in the data folder."
    )
    data_dir: Path = Field(
        default_factory=lambda: platformdirs.user_data_path("thoughtline", appauthor=False),
        description="Where the embedded SQLite file lives.",
    )
    pool_size: int = Field(10, ge=1, description="Postgres connections that one worker may hold.")
    public_url: str | None = Field(
        None, description="The address at which people and clients reach the server."
    )

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{self.data_dir / 'thoughtline.db'}"
