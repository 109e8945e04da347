"""What every section of the YAML file is built from."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    SecretStr,
    ValidationInfo,
    model_validator,
)

from edge.system.errors import InputError


class Section(BaseModel):
    """A mapping in the YAML file. Unknown keys are errors, and errors never echo a secret."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _blank_is_default(cls, values: Any) -> Any:
        """A key with nothing after it, such as a section whose lines are all comments, is left out."""
        if not isinstance(values, dict):
            return {} if values is None else values
        return {
            key: value for key, value in values.items() if value is not None or key not in cls.model_fields
        }


def _beside_the_yaml(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / path.expanduser()).absolute()


SitePath = Annotated[Path, AfterValidator(_beside_the_yaml)]
"""A path that, if relative, starts at the YAML file's folder."""

OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
"""A list of one may be written without its brackets."""


def matching(pattern: str, advice: str) -> AfterValidator:
    """A check on text whose error gives `advice`, where pydantic's own would print the pattern.

    pydantic's own also takes 80 kB of memory for each `\\w` that a pattern counts.
    """

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return AfterValidator(check)


FileName = Annotated[str, matching(r"\w[\w.-]{0,99}", "a name is up to 100 letters, digits, dots and dashes")]


def read_secret(key: str, secret: SecretStr | None, file: Path | None) -> str | None:
    """A secret that is given either in the YAML, or as the file that `key` names."""
    if file is None:
        return secret.get_secret_value() if secret else None
    try:
        text = file.read_text("utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "not UTF-8 text"
        raise InputError(f"{key} {file}: {cause}") from error
    # A power cut can leave a file with no bytes, or with zeros.
    if not text or "\0" in text:
        raise InputError(f"{key} {file}: the file is empty or damaged")
    return text
