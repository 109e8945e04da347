"""What a wish is about: a label, with the listener and the rule that the node uses for it."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge.analysis.plan import Names, Plan
from edge.config.detect import ALL_SPECIES
from edge.config.document import Origin
from edge.config.file import Config, validated
from edge.detectors.evidence import Listener
from edge.detectors.kinds import THREATS
from edge.models.bundle import EXAMPLES, Bundle
from edge.pipeline.incidents import confidence_of, logit_of
from edge.pipeline.rules import Rule
from edge.system.errors import InputError
from edge.tuning.goal import Wish

# A quiet spell says nothing of next month's storms, so no threshold goes below 1/20 of the default's odds.
_MOST_LOWERING_LOGITS = 3.0


@dataclass(frozen=True)
class Target:
    label: str
    key: str
    """How the YAML file spells the label, or would."""
    wish: Wish
    listener: Listener
    model: str
    """Changes whenever the listener's answers may."""
    rule: Rule
    default: float
    """The threshold that the model came with."""
    examples: tuple[float, ...] = ()
    """The confidence reached by each of the bundle's held-out examples of the label."""

    @property
    def lowest(self) -> float:
        """The lowest threshold that is considered."""
        floor = confidence_of(logit_of(min(self.default, 0.999)) - _MOST_LOWERING_LOGITS)
        return min(floor, self.rule.threshold)


def targets_of(wishes: Sequence[Wish], config: Config, plan: Plan) -> list[Target]:
    """One target for each label that the wishes name."""
    names = Names.of_detect(plan.models)
    keys = {names.find(key, config, ("detect", key)): key for key in config.detect}
    targets: dict[str, Target] = {}
    for wish in wishes:
        labels = [names.find(name, validated({}, Origin("--wish")), ()) for name in wish.names]
        for label in labels or [threat for threat in THREATS if threat in plan.sound_rules]:
            if label in targets:
                raise InputError(f"two wishes are about {label}; keep one")
            targets[label] = _target(label, keys.get(label, label), wish, plan)
    if not targets:
        raise InputError("this node listens for no threat; name a sound or a species in the wish")
    return list(targets.values())


def _target(label: str, key: str, wish: Wish, plan: Plan) -> Target:
    models = plan.models
    if label in plan.sound_rules:
        bundle = models.sounds_bundle
        rule, default = plan.sound_rules[label], bundle.manifest.thresholds[label]
        return Target(
            label, key, wish, models.sounds, bundle.version, rule, default, _examples(bundle, label)
        )
    if label in plan.species_rules:
        bundle, opinion = models.species_bundle, models.second_opinion
        rule, default = plan.species_rules[label], models.species.thresholds[label]
        if opinion:  # the bundle's examples were scored without it
            model = f"{bundle.version} {opinion} {opinion.model.stat().st_mtime_ns}"
            return Target(label, key, wish, models.species, model, rule, default)
        return Target(
            label, key, wish, models.species, bundle.version, rule, default, _examples(bundle, label)
        )
    if label == ALL_SPECIES:
        raise InputError('species are tuned by name, as in "one false Little Owl alert a week"')
    raise InputError(f"this node does not listen for {label}; give it `enabled: true` under `detect` first")


def _examples(bundle: Bundle, label: str) -> tuple[float, ...]:
    if EXAMPLES not in bundle.manifest.sha256:
        return ()
    return tuple(confidence_of(float(logit)) for logit in bundle.arrays(EXAMPLES).get(label, ()))
