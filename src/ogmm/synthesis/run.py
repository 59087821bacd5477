"""Stage 1 for a set of experts: one independent, cached job each."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor

from ogmm.experts.expert import Expert
from ogmm.graphs.batching import assemble
from ogmm.runtime.errors import warn
from ogmm.runtime.jobs import run_jobs
from ogmm.runtime.progress import track
from ogmm.runtime.seeding import derive_seed, repeatable
from ogmm.storage.cache import Cache, digest
from ogmm.storage.container import Contents
from ogmm.synthesis.inversion import InversionSettings, Synthetic, invert
from ogmm.synthesis.search import SearchSettings, search

Settings = InversionSettings | SearchSettings

REVISION = 1
"""Part of every cache key. Raise it with any change that makes synthesis give other graphs."""


def synthesize_each(
    experts: Sequence[Expert],
    settings: Settings,
    seed: int,
    cache: Cache,
    executor: Executor | None,
) -> list[Synthetic]:
    """Each expert's graphs, in its own layout and on the CPU.

    They depend only on that expert, `settings` and `seed`, so an expert that is added to a merge
    finds the others' graphs in the cache.
    """
    prints = [expert.fingerprint() for expert in experts]
    keys = [f"graphs-{digest(REVISION, mark, settings, seed)}" for mark in prints]
    found = {key: contents for key in keys if (contents := cache.get(key))}
    jobs = {
        key: (expert, settings, derive_seed(mark, seed))
        for key, expert, mark in zip(keys, experts, prints, strict=True)
        if key not in found
    }
    done = track(run_jobs(_synthesize, jobs.values(), executor), "stage 1", len(jobs))
    for key, contents in zip(jobs, done, strict=True):
        cache.put(key, contents)
        found[key] = contents
    results = [_unpack(found[key]) for key in keys]
    for expert, result in zip(experts, results, strict=True):
        for note in result.notes:
            warn(f"expert {expert.name!r} {note}")
    return results


def settings_from(stored: Mapping[str, object]) -> Settings:
    """The settings that a merge's provenance records."""
    kind = InversionSettings if "edges" in stored else SearchSettings
    return kind.parse(stored, "the stored settings of synthesis")


def _synthesize(job: tuple[Expert, Settings, int]) -> Contents:
    expert, settings, seed = job
    with repeatable(seed):
        made = (
            search(expert, settings)
            if isinstance(settings, SearchSettings)
            else invert(expert, settings)
        )
    notes = list(made.notes)
    if not expert.findings.norms:
        notes.append(
            "has no BatchNorm statistics, so nothing ties its synthetic graphs to its training data"
        )
    return Contents("graphs", notes, {**made.batch.cpu().to_dict(), "losses": made.losses})


def _unpack(contents: Contents) -> Synthetic:
    tensors = contents.tensors
    batch = assemble(
        tensors["x"], tensors["edge_index"], tensors["ptr"].diff(), tensors.get("edge_attr")
    )
    batch.y = tensors["y"]
    return Synthetic(batch, tensors["losses"], tuple(contents.record))
