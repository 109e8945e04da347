"""The settings in force: the YAML file, its models, and what a station has changed."""

import hashlib
from dataclasses import dataclass, replace
from typing import Self

from edge import __version__
from edge.analysis.models import Models
from edge.analysis.plan import Plan, make_plan
from edge.config.file import Config
from edge.mqtt.broker import new_client
from edge.mqtt.messages.requests import SettingsRequest
from edge.node.overrides import Overrides
from edge.system.errors import InputError

_MOST_THRESHOLDS_SHOWN = 200


@dataclass(frozen=True)
class Setup:
    """Whole and checked before it is used, so that a bad change leaves the last good one running."""

    config: Config
    plan: Plan
    overrides: Overrides | None = None
    problem: str | None = None

    @classmethod
    def prepare(cls, config: Config, running: Self | None = None) -> Self:
        if running and running.config.origin.lines and not config.origin.lines:
            raise config.origin.error((), "the file is empty, as after a failed save")
        if running and (config.node.id, config.node.state_dir) != (
            running.config.node.id,
            running.config.node.state_dir,
        ):
            raise config.origin.error(("node",), "a new node.id or node.state_dir needs a restart")
        if config.mqtt:
            new_client(config.mqtt, "")  # Reads the certificates and the password file.
        old_models = running.plan.models if running else None
        models = Models.load(config, old_models)
        setup = cls(config, make_plan(config, models))
        models.warm(old_models)
        if not config.allow.settings:
            return setup
        try:
            stored = Overrides.load(config.node.state_dir)
            overrides = stored.current(config, models)
            if len(overrides.labels) != len(stored.labels):
                overrides.save(config.node.state_dir)
            return cls(config, overrides.plan(config, models), overrides)
        except InputError as error:
            return replace(setup, problem=f"remote settings: {error}")

    def with_request(self, request: SettingsRequest) -> Self:
        if not self.config.allow.settings:
            raise InputError("this node's YAML does not allow remote settings (allow.settings)")
        overrides = (self.overrides or Overrides()).with_request(request, self.config, self.plan.models)
        plan = overrides.plan(self.config, self.plan.models)
        overrides.save(self.config.node.state_dir)
        return replace(self, plan=plan, overrides=overrides, problem=None)

    @property
    def versions(self) -> dict[str, str]:
        # Secrets are dumped as asterisks, so the digest gives nothing away.
        text = self.config.model_dump_json(exclude={"station"})
        text += self.overrides.model_dump_json() if self.overrides else ""
        return {
            "code": __version__,
            "sounds": self.plan.models.sounds_bundle.version,
            "species": self.plan.models.species_bundle.version,
            "settings": hashlib.sha256(text.encode()).hexdigest()[:10],
        }

    @property
    def thresholds(self) -> dict[str, float]:
        defaults = self.plan.models.species.thresholds
        rules = [*self.plan.sound_rules.items(), *self.plan.species_rules.items()]
        changed = [(label, rule.threshold) for label, rule in rules if rule.threshold != defaults.get(label)]
        return dict(changed[:_MOST_THRESHOLDS_SHOWN])
