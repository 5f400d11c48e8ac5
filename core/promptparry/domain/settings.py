"""Settings from the environment, or from `.env` in the working directory."""

import io
import os
from pathlib import Path
from typing import Self

from dotenv import dotenv_values
from platformdirs import user_data_path
from pydantic import SecretStr

from promptparry.domain.errors import located
from promptparry.domain.text import decode
from promptparry.domain.values import Frozen


class Settings(Frozen):
    home: Path
    openai_api_key: SecretStr | None = None
    openai_base_url: str | None = None
    model: str

    @classmethod
    def load(cls, directory: Path | None = None) -> Self:
        """Read the settings without changing this process's environment, which outranks the file."""
        directory = directory or Path.cwd()
        values = {name: text.strip() for name, text in {**_dotenv(directory / ".env"), **os.environ}.items() if text}
        home = values.get("PROMPTPARRY_HOME")
        key = values.get("OPENAI_API_KEY")
        return cls(
            home=directory / Path(home).expanduser() if home else user_data_path("promptparry", appauthor=False),
            openai_api_key=SecretStr(key) if key else None,
            openai_base_url=values.get("OPENAI_BASE_URL") or None,
            model=values.get("PROMPTPARRY_MODEL") or "gpt-4.1-mini",
        )


def _dotenv(path: Path) -> dict[str, str | None]:
    if not path.is_file():
        return {}
    with located(str(path)):
        return dotenv_values(stream=io.StringIO(decode(path.read_bytes()), newline=None))
