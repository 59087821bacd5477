"""Random changes to a sketch. Each costs time in proportion to its edges, never to all pairs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ogmm.graphs.batching import unbatch
from ogmm.graphs.features import Features
from ogmm.graphs.graphset import GraphSet
from ogmm.synthesis.sketches import Codec, Pairs, Rows, Sketch, to_batch

NODES_PER_CHANGE = 25
"""A local edit changes about one place for every so many nodes."""


def random_graphs(features: Features, edge_features: Features | None, count: int = 128) -> GraphSet:
    """A fixed sample from the prior: valid graphs that owe nothing to any expert."""
    codecs = Codec(features), Codec(edge_features)
    editor = Editor(np.random.default_rng(0), *codecs, (10, 30))
    graphs = unbatch(to_batch([editor.random() for _ in range(count)], *codecs))
    return GraphSet(graphs, features, edge_features=edge_features)


class Editor:
    """Proposes changes, borrowing feature rows from the graphs that have been accepted so far."""

    def __init__(
        self, rng: np.random.Generator, node_codec: Codec, edge_codec: Codec, sizes: tuple[int, int]
    ) -> None:
        self.rng, self.node_codec, self.edge_codec, self.sizes = rng, node_codec, edge_codec, sizes
        self.population: Sequence[Sketch] = ()
        self.edits = [
            self.move_branch,
            self.move_branch,
            self.add_edges,
            self.drop_edges,
            self.redraw,
        ]
        for part, codec in (("nodes", node_codec), ("edges", edge_codec)):
            if codec.continuous or any(size > 1 for size in codec.sizes):
                self.edits += [
                    partial(edit, part) for edit in (self.copy_rows, self.copy_rows, self.swap_rows)
                ]
            if any(size > 1 for size in codec.sizes):
                self.edits += [partial(self.retype, part, codec)] * 2

    def propose(self, population: Sequence[Sketch]) -> list[Sketch]:
        """One changed copy of each sketch."""
        self.population = population
        choices = self.rng.integers(len(self.edits), size=len(population))
        return [self.edits[i](sketch) for i, sketch in zip(choices, population, strict=True)]

    def random(self) -> Sketch:
        """A sketch from the prior: anything from a chain to a star, with few or many cycles."""
        rng = self.rng
        size = int(rng.integers(self.sizes[0], self.sizes[1] + 1))
        children = np.arange(1, size)
        # A high power sends most children to the first few nodes, which become hubs.
        parents = (children * rng.random(size - 1) ** np.exp(rng.uniform(-3, 3))).astype(int)
        pairs = np.column_stack([np.minimum(parents, children - 1), children])
        for _ in range(rng.geometric(0.6)):
            extra = self._shortcuts(pairs, size, int(size * np.exp(rng.uniform(-3, 1))))
            pairs = np.concatenate([pairs, extra])
        nodes, edges = self.node_codec.random(rng, size), self.edge_codec.random(rng, len(pairs))
        return Sketch(nodes, pairs, edges)

    def redraw(self, _: Sketch) -> Sketch:
        """A new structure, with the features of accepted graphs."""
        fresh = self.random()
        nodes, edges = (
            self._borrow("nodes", len(fresh.nodes)),
            self._borrow("edges", len(fresh.pairs)),
        )
        return Sketch(nodes, fresh.pairs, edges)

    def move_branch(self, sketch: Sketch) -> Sketch:
        """Hang some nodes of the spanning tree on other parents."""
        size, pairs = len(sketch.nodes), sketch.pairs.copy()
        moved = self._places(size - 1)
        earlier = (self.rng.random(len(moved)) * (moved + 1)).astype(int)
        # Taking an earlier node's parent favours nodes that already have many children.
        popular = self.rng.random() < 0.5
        pairs[moved, 0] = pairs[np.maximum(earlier - 1, 0), 0] if popular else earlier
        keep = _first_occurrences(pairs, size)
        return Sketch(sketch.nodes, pairs[keep], sketch.edges[keep])

    def add_edges(self, sketch: Sketch) -> Sketch:
        """Close some short cycles."""
        size = len(sketch.nodes)
        extra = self._shortcuts(sketch.pairs, size, 2 * len(self._places(len(sketch.pairs))))
        edges = np.concatenate([sketch.edges, self._borrow("edges", len(extra))])
        return Sketch(sketch.nodes, np.concatenate([sketch.pairs, extra]), edges)

    def drop_edges(self, sketch: Sketch) -> Sketch:
        """Remove some edges outside the spanning tree."""
        tree = len(sketch.nodes) - 1
        if len(sketch.pairs) == tree:
            return self.move_branch(sketch)
        keep = np.ones(len(sketch.pairs), bool)
        keep[tree + self._places(len(keep) - tree)] = False
        return Sketch(sketch.nodes, sketch.pairs[keep], sketch.edges[keep])

    def copy_rows(self, part: str, sketch: Sketch) -> Sketch:
        """Give some nodes or edges the features of others."""
        rows = getattr(sketch, part).copy()
        places = self._places(len(rows))
        rows[places] = self._borrow(part, len(places))
        return replace(sketch, **{part: rows})

    def swap_rows(self, part: str, sketch: Sketch) -> Sketch:
        """Move features around within the graph."""
        rows = getattr(sketch, part).copy()
        places = self.rng.permutation(len(rows))[: 2 + len(rows) // 8]
        rows[places] = rows[np.roll(places, 1)]
        return replace(sketch, **{part: rows})

    def retype(self, part: str, codec: Codec, sketch: Sketch) -> Sketch:
        """Replace one type by another, in one place or throughout the graph."""
        rng, rows = self.rng, getattr(sketch, part).copy()
        column, place = rng.integers(len(codec.sizes)), rng.integers(len(rows))
        places = rows[:, column] == rows[place, column] if rng.random() < 0.7 else place
        common = self._borrow(part, 1)[0, column]
        rows[places, column] = common if rng.random() < 0.5 else rng.integers(codec.sizes[column])
        return replace(sketch, **{part: rows})

    def _places(self, count: int) -> Pairs:
        return self.rng.integers(
            count, size=1 + int(self.rng.random() * 2 * count / NODES_PER_CHANGE)
        )

    def _borrow(self, part: str, count: int) -> Rows:
        rows: Rows = getattr(self.population[int(self.rng.integers(len(self.population)))], part)
        return rows[self.rng.integers(len(rows), size=count)]

    def _shortcuts(self, pairs: Pairs, size: int, count: int) -> Pairs:
        """At most `count` new pairs, each joining the two ends of a short random walk."""
        directed = np.concatenate([pairs, pairs[:, ::-1]])
        neighbours = directed[directed[:, 0].argsort(kind="stable"), 1]
        degrees = np.bincount(directed[:, 0], minlength=size)
        firsts = degrees.cumsum() - degrees
        ends = starts = self.rng.integers(size, size=count)
        for draw in self.rng.random((self.rng.integers(2, 6), count)):
            ends = neighbours[firsts[ends] + (draw * degrees[ends]).astype(int)]
        found = np.sort(np.column_stack([starts, ends])[starts != ends], axis=1)
        keep = _first_occurrences(np.concatenate([pairs, found]), size)
        return found[keep[len(pairs) :] - len(pairs)]


def _first_occurrences(pairs: Pairs, size: int) -> Pairs:
    return np.sort(np.unique(pairs[:, 0] * size + pairs[:, 1], return_index=True)[1])
