"""The sentence that the report opens with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ogmm.evaluation.bootstrap import Gain, paired_gain
from ogmm.evaluation.comparison import Contender, majority
from ogmm.evaluation.report import figures
from ogmm.evaluation.report.blocks import Picture, counted, percent, signed
from ogmm.evaluation.report.observations import Observed
from ogmm.evaluation.report.scores import balanced_accuracy
from ogmm.experts.classifier import Classifier
from ogmm.merging.model import MergedModel
from ogmm.runtime.errors import listing

FEW_GRAPHS, FEW_IN_CLASS = 20, 10
"""With fewer, a bootstrap has too little to resample, and its interval is too narrow."""

Tone = Literal["better", "worse", "unclear"]


@dataclass(frozen=True)
class Verdict:
    """Whether the model beat its rivals, and what the reader should know before trusting that."""

    sentence: str
    remarks: Sequence[str]
    tone: Tone = "unclear"
    picture: Picture | None = None


def judge(model: Classifier, seen: Observed | None) -> Verdict:
    """A merge against its ensemble and best expert; a single model against the majority class."""
    merged = isinstance(model, MergedModel)
    question = (
        "whether the merge beat the ensemble and the best expert"
        if merged
        else "how well this model does"
    )
    labelled = seen.labelled() if seen else None
    if not seen or not labelled:
        advice = "To find out, make the report again with labelled graphs from the new domain."
        return Verdict(f"Without labels, it is unknown {question}.", [advice])
    count = counted(len(labelled), "labelled graph")
    if len(labelled) < FEW_GRAPHS:
        advice = f"A verdict needs at least {FEW_GRAPHS}; read the scores below as a hint only."
        return Verdict(f"With only {count}, it is unknown {question}.", [advice])

    labels, ours = labelled.labels, labelled.rows[0].log_probs.argmax(1)
    rivals = _rivals(labelled)
    gains = {
        role: paired_gain(ours, row.log_probs.argmax(1), labels) for role, row in rivals.items()
    }
    clauses = [
        _clause(f"the {role}, {row.name}" if row.role == "expert" else f"the {role}", gains[role])
        for role, row in rivals.items()
    ]
    sentence = (
        f"{'The merge' if merged else 'This model'} {' and '.join(clauses)}, with a balanced "
        f"accuracy of {percent(balanced_accuracy(ours, labels))} on {count}."
    )
    remarks = [
        "The ensemble is the plain average of the experts' probabilities. The best expert is "
        "picked with hindsight, on these same graphs."
        if merged
        else "A single model holds no experts, so it cannot be compared with them here.",
        "Intervals come from a paired bootstrap over the graphs.",
        *_caveats(labelled, len(seen)),
    ]
    return Verdict(sentence, remarks, _tone(list(gains.values())), figures.intervals(gains))


def _rivals(seen: Observed) -> dict[str, Contender]:
    if not seen.experts:
        return {"majority class": majority(seen.labels, len(seen.classes))}
    best = max(seen.experts, key=lambda e: balanced_accuracy(e.log_probs.argmax(1), seen.labels))
    return {"ensemble": seen.rows[-1], "best expert": best}


def _clause(rival: str, gain: Gain) -> str:
    if gain.low == gain.high == 0:
        return f"tied with {rival}"
    value, low, high = (signed(100 * number) for number in (gain.value, gain.low, gain.high))
    evidence = f"{value} points; 95% interval {low} to {high}"
    if gain.includes_zero:
        return f"was not clearly different from {rival} ({evidence}, which includes zero)"
    return f"{'beat' if gain.low > 0 else 'lost to'} {rival} ({evidence})"


def _tone(gains: Sequence[Gain]) -> Tone:
    if any(gain.high < 0 for gain in gains):
        return "worse"
    return "better" if all(gain.low > 0 for gain in gains) else "unclear"


def _caveats(seen: Observed, given: int) -> list[str]:
    sizes = seen.labels.bincount(minlength=len(seen.classes)).tolist()
    absent = [name for name, size in zip(seen.classes, sizes, strict=True) if not size]
    rare = [name for name, size in zip(seen.classes, sizes, strict=True) if 0 < size < FEW_IN_CLASS]
    caveats = []
    if given > len(seen):
        caveats.append(f"Only {len(seen):,} of the {given:,} graphs have a label and are scored.")
    if absent:
        caveats.append(f"No graph is labelled {listing(absent)}; only the other classes count.")
    if rare:
        caveats.append(
            f"Fewer than {FEW_IN_CLASS} graphs are labelled {listing(rare)}, so the intervals may "
            "be too narrow."
        )
    return caveats
