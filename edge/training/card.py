"""The card that says what a bundle was made from, on what terms, and how to make it again."""

from collections.abc import Iterable, Mapping, Sequence

from edge.datasets.clips import Clip
from edge.datasets.credits import credits_of
from edge.models.bundle import CARD, Bundle


def write_card(
    title: str,
    summary: str,
    sections: Mapping[str, str],
    clips: Sequence[Clip],
    command: str,
    base: Bundle | None = None,
) -> str:
    """A recipe's own `sections`, by heading, then the terms and credits of `clips`, and `base`'s card."""
    sections = {
        **sections,
        "Licence terms": _terms(clips),
        "Data and credits": bullets(credits_of(clips)),
        "Rebuild": f"```sh\n{command}\n```",
    }
    blocks = [f"# {title}", summary, *(f"## {heading}\n\n{text}" for heading, text in sections.items())]
    if base:
        blocks += ["---", f"This bundle extends {base.version}, whose terms apply here too."]
        if (base.path / CARD).is_file():
            blocks.append((base.path / CARD).read_text("utf-8").strip())
    return "\n\n".join(blocks) + "\n"


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(str(cell).replace('|', '/') for cell in line)} |" for line in lines)


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _terms(clips: Sequence[Clip]) -> str:
    licences = [clip.extra.get("licence", "") for clip in clips]
    terms = ["The bundle is derived from the recordings below, and the code's MIT licence does not cover it."]
    if non_commercial := sum("NC" in licence for licence in licences):
        terms.append(
            f"{non_commercial} of the {len(clips)} clips are under non-commercial licences: "
            "treat the bundle as for non-commercial use only, and keep these credits with it."
        )
    if share_alike := sum("-SA" in licence for licence in licences):
        terms.append(f"{share_alike} ask that derived work be shared alike.")
    if no_derivatives := sum("-ND" in licence for licence in licences):
        terms.append(f"{no_derivatives} are marked no-derivatives.")
    vague = sum(not text or "unknown" in text or "not stated" in text or "none" in text for text in licences)
    if vague:
        terms.append(f"For {vague}, the copy used states no licence, or not which variant.")
    return " ".join(terms)
