"""What is tuned: a label, with the detector and the rule that the node uses for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from edge.analysis.detectors import detectors_of
from edge.analysis.plan import Names, Plan
from edge.analysis.scorer import Detector
from edge.config.detect import ALL_SPECIES
from edge.config.document import Origin
from edge.config.file import Config, validated
from edge.detectors.kinds import THREATS
from edge.models.bundle import EXAMPLES, Bundle
from edge.pipeline.incidents import confidence_of, logit_of
from edge.pipeline.rules import Rule
from edge.system.errors import InputError
from edge.tuning.goal import AlertRate

# A quiet spell says nothing of next month's storms, so no threshold goes below 1/20 of the default's odds.
_MOST_LOWERING_LOGITS = 3.0


@dataclass(frozen=True)
class TunedLabel:
    label: str
    key: str
    """How the YAML file spells the label, or would."""
    goal: AlertRate
    detector: Detector
    rule: Rule
    default: float
    """The threshold that the model came with."""
    examples: tuple[float, ...] = ()
    """The confidence reached by each of the bundle's held-out examples of the label."""
    possible_default: float | None = None

    def possible_level(self, goal: AlertRate) -> "TunedLabel | None":
        """The same label with its possible threshold as the one to tune, if that level is on."""
        if (current := self.rule.lowest_threshold) == self.rule.threshold:
            return None
        rule = replace(self.rule, threshold=current)
        return replace(self, goal=goal, rule=rule, default=self.possible_default or current)

    @property
    def lowest(self) -> float:
        """The lowest threshold that is considered."""
        floor = confidence_of(logit_of(min(self.default, 0.999)) - _MOST_LOWERING_LOGITS)
        return min(floor, self.rule.threshold)


def targets_of(goals: Sequence[AlertRate], config: Config, plan: Plan) -> list[TunedLabel]:
    """One target for each label that the goals name."""
    names = Names.of_detect(plan.models)
    keys = {names.find(key, config, ("detect", key)): key for key in config.detect}
    targets: dict[str, TunedLabel] = {}
    for goal in goals:
        labels = [names.find(goal.name, validated({}, Origin("--wish")), ())] if goal.name else []
        for label in labels or [threat for threat in THREATS if threat in plan.sound_rules]:
            if label in targets:
                raise InputError(f"two wishes are about {label}; keep one")
            targets[label] = _target(label, keys.get(label, label), goal, plan)
    if not targets:
        raise InputError("this node listens for no threat; name a sound or a species in the wish")
    return list(targets.values())


def _target(label: str, key: str, goal: AlertRate, plan: Plan) -> TunedLabel:
    models, (sounds, species) = plan.models, detectors_of(plan.models)
    if label in plan.sound_rules:
        bundle, rule = models.sounds_bundle, plan.sound_rules[label]
        default, possible = bundle.manifest.thresholds[label], bundle.manifest.possible_thresholds.get(label)
        return TunedLabel(label, key, goal, sounds, rule, default, _examples(bundle, label), possible)
    if label in plan.species_rules:
        # The bundle's examples were scored without a second opinion.
        examples = () if models.second_opinion else _examples(models.species_bundle, label)
        rule, default = plan.species_rules[label], models.species.thresholds[label]
        return TunedLabel(label, key, goal, species, rule, default, examples)
    if label == ALL_SPECIES:
        raise InputError('species are tuned by name, as in "one false Little Owl alert a week"')
    raise InputError(f"this node does not listen for {label}; give it `enabled: true` under `detect` first")


def _examples(bundle: Bundle, label: str) -> tuple[float, ...]:
    if EXAMPLES not in bundle.manifest.sha256:
        return ()
    return tuple(confidence_of(float(logit)) for logit in bundle.arrays(EXAMPLES).get(label, ()))
