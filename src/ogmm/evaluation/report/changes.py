"""The section on what the masks and adjustments changed."""

import torch

from ogmm.evaluation.report import figures
from ogmm.evaluation.report.blocks import (
    BLANK,
    Block,
    Cell,
    Gallery,
    Grid,
    Row,
    Section,
    barred,
    counted,
    percent,
    signed,
)
from ogmm.evaluation.report.observations import Observed
from ogmm.evaluation.report.scores import balanced_accuracy
from ogmm.merging.model import MergedModel

STRONG_SHIFT = 2.0
"""The shift of a log-probability that gets the darkest shade."""

STRONG_GAIN = 0.2


def changes(model: MergedModel, seen: Observed | None) -> Section:
    """The effect on each expert's answers, and the masks or shifts that caused it."""
    causes = [*_masks(model), *_adjustments(model)]
    if not causes:
        guide = (
            "Nothing: this merge has no masks or adjustments, and uses each expert as it was given."
        )
        return Section("changes", "What the merge changed", guide, [])
    guide = "The merge corrects its own copy of each expert before it mixes their answers."
    if seen is None:
        return Section("changes", "What the merge changed", guide, causes)
    guide += f" The first table compares each expert alone, before and after. {seen.source}"
    return Section("changes", "What the merge changed", guide, [_effects(seen), *causes])


def _effects(seen: Observed) -> Grid:
    labelled, rows = seen.labelled(), []
    for index, expert in enumerate(seen.experts):
        changed = expert.log_probs.argmax(1) != seen.adjusted[:, index]
        cells = [barred(float(changed.float().mean()))]
        if labelled:
            before = balanced_accuracy(labelled.experts[index].log_probs.argmax(1), labelled.labels)
            after = balanced_accuracy(labelled.adjusted[:, index], labelled.labels)
            gain = Cell(signed(100 * (after - before)), (after - before) / STRONG_GAIN)
            cells += [Cell(percent(before)), Cell(percent(after)), gain]
        rows.append(Row(expert.name, cells))
    scored = ["Balanced accuracy before", "After", "Gain (points)"] if labelled else []
    return Grid("", "Expert", ["Answers changed", *scored], rows)


def _masks(model: MergedModel) -> list[Block]:
    flat = {
        expert.name: torch.cat([mask.flatten() for mask in masks.values()])
        for expert, masks in zip(model.experts, model.masks, strict=True)
        if masks
    }
    if not flat:
        return []
    reach = max(0.1, *(float((mask - 1).abs().max()) for mask in flat.values()))
    pictures = [
        figures.mask_histogram(
            mask, reach, f"{name}: {counted(len(mask), 'weight')}, mean {mask.mean():.2f}"
        )
        for name, mask in flat.items()
    ]
    remark = (
        "A mask multiplies some of an expert's weights, each by its own factor: 1 leaves the "
        "weight as it was, and 0 removes it."
    )
    return [Gallery("Masks", pictures, remark)]


def _adjustments(model: MergedModel) -> list[Block]:
    mixer = model.mixer
    shifts = torch.cat([mixer.expert_bias - mixer.expert_prior, mixer.bias[None]])
    scales = torch.cat([mixer.expert_scale[:, 0], mixer.scale[None]])
    if not shifts.any() and (scales == 1).all():
        return []
    names = [*(expert.name for expert in model.experts), "After mixing"]
    knows = [*mixer.knows.tolist(), [True] * len(model.classes)]
    rows = []
    for name, own, known, scale in zip(names, shifts.tolist(), knows, scales.tolist(), strict=True):
        cells = [
            Cell(signed(shift, 2), shift / STRONG_SHIFT) if is_known else BLANK
            for shift, is_known in zip(own, known, strict=True)
        ]
        rows.append(Row(name, [*cells, Cell(f"{scale:.2f}")]))
    fading = (
        " On graphs unlike an expert's training data, its confidence fades, and so does the part "
        "of the shift that undoes its class mix."
    )
    return [
        Grid("Adjustments", "Expert", [*(f"Shift of {c}" for c in model.classes), "Scale"], rows),
        "A shift is added to a class's log-probability. A negative one makes that answer rarer, "
        "mostly to undo a lean towards the class that was common in the expert's training data. "
        f"A scale below 1 makes it less sure.{fading if mixer.fade.any() else ''}",
    ]
