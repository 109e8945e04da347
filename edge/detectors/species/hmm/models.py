"""The HMMs of a set of species, and their stored form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edge.detectors.species.hmm.elements import REMAINDER_COMPONENTS, STATES, Hmms, SpeciesModel, join_hmms
from edge.detectors.species.hmm.features import DIMENSIONS, TRAITS
from edge.detectors.species.hmm.settings import Blend, Scheme
from edge.dsp.tracks.tracker import TRACKER_VERSION
from edge.system.errors import InputError

FORMAT = 1


@dataclass(frozen=True, eq=False)
class HmmSet:
    labels: tuple[str, ...]
    species: tuple[SpeciesModel, ...]
    scheme: Scheme = field(default_factory=Scheme)
    blend: Blend = field(default_factory=Blend)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {
            "element_counts": np.array([len(model.elements) for model in self.species]),
            "impostors": np.array([(model.impostor_mean, model.impostor_spread) for model in self.species]),
        }
        for kind in ("elements", "remainder"):
            joined = join_hmms([getattr(model, kind) for model in self.species])
            arrays |= {f"{kind}_{name}": column for name, column in vars(joined).items()}
        return arrays

    def to_settings(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "tracker": TRACKER_VERSION,
            "scheme": self.scheme.model_dump(),
            "blend": self.blend.model_dump(),
        }

    @classmethod
    def from_stored(
        cls, labels: Sequence[str], arrays: Mapping[str, NDArray[Any]], settings: Mapping[str, Any]
    ) -> Self:
        try:
            if settings["format"] > FORMAT or settings["tracker"] > TRACKER_VERSION:
                raise InputError("the bundle's HMMs are from a newer version; upgrade forest-edge")
            if settings["tracker"] != TRACKER_VERSION:
                raise InputError("the bundle's HMMs were trained with an older tracker; train it again")
            counts, impostors = arrays["element_counts"], arrays["impostors"]
            if counts.shape != (len(labels),) or impostors.shape != (len(labels), 2) or counts.min() < 1:
                raise ValueError(f"they are not those of its {len(labels)} labels")
            elements = _stored_hmms(arrays, "elements", int(counts.sum()), 1)
            remainders = _stored_hmms(arrays, "remainder", len(labels), REMAINDER_COMPONENTS)
            species = tuple(
                SpeciesModel(elements[end - count : end], remainders[i : i + 1], *impostors[i].tolist())
                for i, (count, end) in enumerate(zip(counts, counts.cumsum(), strict=True))
            )
            return cls(tuple(labels), species, Scheme(**settings["scheme"]), Blend(**settings["blend"]))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the bundle's HMMs are damaged ({error}); train it again") from error


def _stored_hmms(arrays: Mapping[str, NDArray[Any]], kind: str, models: int, components: int) -> Hmms:
    """The kernels check no bounds, so every shape is checked here."""
    mixture = (models, STATES, components)
    gaussians, traits = (*mixture, DIMENSIONS), (models, TRAITS)
    shapes = (gaussians, gaussians, mixture, mixture[:2], traits, traits, (models,))
    columns = [np.asarray(arrays[f"{kind}_{column.name}"], np.float32) for column in fields(Hmms)]
    if tuple(column.shape for column in columns) != shapes:
        raise ValueError(f"the {kind} arrays have the wrong shapes")
    if not all(np.isfinite(column).all() for column in columns):
        raise ValueError(f"the {kind} arrays are not finite")
    hmms = Hmms(*columns)
    positive = (hmms.variances, hmms.weights, hmms.stay, 1 - hmms.stay, hmms.trait_variances, hmms.share)
    if min(column.min() for column in positive) <= 0:
        raise ValueError(f"the {kind} arrays hold impossible values")
    return hmms
