"""Detection settings sent by a station. They lie over the YAML file, and outlast restarts."""

import contextlib
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from edge.analysis.models import Models
from edge.analysis.plan import Names, Plan, entries_by_label, make_plan
from edge.config.detect import Detect
from edge.config.document import Origin
from edge.config.file import Config, validated
from edge.mqtt.messages.requests import SettingsRequest
from edge.system.errors import InputError
from edge.system.storage import write_atomically

FILE_NAME = "remote-settings.json"


class _Override(BaseModel):
    model_config = ConfigDict(defer_build=True)

    sent: Detect
    over: Detect | None
    """The YAML's entry at the time. If someone has since edited that entry, their edit is the newer word."""


class Overrides(BaseModel):
    model_config = ConfigDict(defer_build=True)

    format: Literal[1] = 1
    request: str | None = None
    labels: dict[str, _Override] = {}

    @classmethod
    def load(cls, state_dir: Path) -> Self:
        try:
            return cls.model_validate_json((state_dir / FILE_NAME).read_bytes())
        except FileNotFoundError:
            return cls()
        except (OSError, ValueError) as error:
            raise InputError(f"{FILE_NAME} is unreadable or from a newer release, and is not used") from error

    def save(self, state_dir: Path) -> None:
        try:
            write_atomically(state_dir / FILE_NAME, self.model_dump_json().encode())
        except OSError as error:
            raise InputError(f"the settings could not be stored: {error.strerror}") from error

    def current(self, config: Config, models: Models) -> Self:
        """Without those that the YAML file or the models have moved on from."""
        entries, names, labels = entries_by_label(config, models), Names.of_detect(models), {}
        for label, override in self.labels.items():
            with contextlib.suppress(InputError):
                if _values(override.over) == _values(entries.get(names.find(label, config, ()))):
                    labels[label] = override
        return self.model_copy(update={"labels": labels})

    def with_request(self, request: SettingsRequest, config: Config, models: Models) -> Self:
        asked = validated({"detect": request.detect}, Origin("request"))
        entries, names, labels = entries_by_label(config, models), Names.of_detect(models), dict(self.labels)
        for name, sent in asked.detect.items():
            label = names.find(name, asked, ())
            earlier = labels.pop(label, None)
            if request.detect[name] is not None:
                labels[label] = _Override(
                    sent=sent.over(earlier.sent) if earlier else sent, over=entries.get(label)
                )
        return self.model_copy(update={"request": request.id, "labels": labels})

    def plan(self, config: Config, models: Models) -> Plan:
        sent = {label: entry.sent.over(entry.over or Detect()) for label, entry in self.labels.items()}
        return make_plan(
            config.model_copy(update={"detect": entries_by_label(config, models) | sent}), models
        )


def _values(entry: Detect | None) -> dict[str, object] | None:
    return entry.model_dump() if entry else None
