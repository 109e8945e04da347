"""The settings in force: the YAML file, its models, and what a station has changed."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from edge import __version__
from edge.analysis.models import Models
from edge.analysis.plan import Plan, make_plan
from edge.config.file import Config
from edge.models.bundle import BundleKind
from edge.mqtt.messages.requests import SettingsRequest
from edge.node.fallback import load_what_works, without_unknown_labels
from edge.node.last_good import login_fault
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
    """Why the last change was refused."""
    model_problems: Mapping[BundleKind, str] = field(default_factory=dict)
    start_problems: tuple[str, ...] = ()
    awaits_settings: bool = False
    """No settings could be read, so alerts are queued for a broker that is not yet known."""

    @classmethod
    def at_start(cls, config: Config, dispensable: Collection[BundleKind]) -> Self:
        return cls._load(config, None, dispensable)

    @classmethod
    def prepare(cls, config: Config, running: Self) -> Self:
        """New settings for a running node. They may have no fault, other than a model's that it has now."""
        old = running.config
        if old.origin.lines and not config.origin.lines:
            raise config.origin.error((), "the file is empty, as after a failed save")
        if (config.node.id, config.node.state_dir) != (old.node.id, old.node.state_dir):
            raise config.origin.error(("node",), "a new node.id or node.state_dir needs a restart")
        if config.mqtt and (fault := login_fault(config.mqtt)):
            raise fault
        unchanged = [
            kind for kind in running.model_problems if _files_of(config, kind) == _files_of(old, kind)
        ]
        return cls._load(config, running.plan.models, unchanged)

    @classmethod
    def _load(cls, config: Config, running: Models | None, dispensable: Collection[BundleKind]) -> Self:
        models, problems = load_what_works(config, running, dispensable)
        if problems:
            config = without_unknown_labels(config, models)
        setup = cls(config, make_plan(config, models), model_problems=problems)
        if not config.allow.settings:
            return setup
        try:
            stored = Overrides.load(config.node.state_dir)
            overrides = stored.current(config, models)
            if len(overrides.labels) != len(stored.labels) and not problems:
                overrides.save(config.node.state_dir)
            return replace(setup, plan=overrides.plan(config, models), overrides=overrides)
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
    def problems(self) -> list[str]:
        found = [*self.start_problems, *self.model_problems.values(), self.problem, *self.plan.notes]
        return [problem for problem in found if problem]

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


def _files_of(config: Config, kind: BundleKind) -> object:
    return (
        config.sounds.bundle if kind == "sounds" else (config.species.bundle, config.species.second_opinion)
    )
