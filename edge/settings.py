"""What every section of the YAML file is built from."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo


class Section(BaseModel):
    """A mapping in the YAML file. Unknown keys are errors, and errors never echo a secret."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )


def _beside_the_yaml(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / path.expanduser()).absolute()


SitePath = Annotated[Path, AfterValidator(_beside_the_yaml)]
"""A path that, if relative, starts at the YAML file's folder."""
