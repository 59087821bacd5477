"""What is written is read back, and what is damaged gives an `OGMMError` or valid graphs."""

import csv
import io
import json
import tempfile
import warnings
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem

from ogmm.graphs.readers import Source, read_graphs, stream
from ogmm.graphs.readers.cells import as_number, canonical
from ogmm.runtime.errors import OGMMError, OGMMWarning


@contextmanager
def saved(files):
    """The path of the one file, or the folder of several."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        yield Path(folder, *files) if len(files) == 1 else Path(folder)


@st.composite
def graphs(draw):
    types = draw(st.lists(st.integers(0, 5), min_size=1, max_size=5))
    node = st.integers(0, len(types) - 1)
    pairs = draw(st.sets(st.tuples(node, node).filter(lambda pair: pair[0] != pair[1]), max_size=5))
    return types, sorted(pairs | {pair[::-1] for pair in pairs}), draw(st.integers(-1, 2))


def lines(items):
    return "".join(f"{item}\n" for item in items).encode()


def as_gin(data):
    rows = [len(data)]
    for types, edges, label in data:
        rows.append(f"{len(types)} {label}")
        for node, kind in enumerate(types):
            ends = [end for start, end in edges if start == node]
            rows.append(" ".join(map(str, [kind, len(ends), *ends])))
    return {"g.txt": lines(rows)}


def as_json_lines(data):
    documents = (
        {
            "graph": {"label": label},
            "nodes": [{"id": node, "type": kind} for node, kind in enumerate(types)],
            "edges": [{"source": start, "target": end} for start, end in edges],
        }
        for types, edges, label in data
    )
    return {"g.jsonl": lines(map(json.dumps, documents))}


def as_tu(data):
    pairs, owners = [], []
    for number, (types, edges, _) in enumerate(data, 1):
        pairs += [f"{len(owners) + start + 1}, {len(owners) + end + 1}" for start, end in edges]
        owners += [number] * len(types)
    return {
        "G_A.txt": lines(pairs),
        "G_graph_indicator.txt": lines(owners),
        "G_graph_labels.txt": lines(label for _, _, label in data),
        "G_node_labels.txt": lines(kind for types, _, _ in data for kind in types),
    }


PAIR = ([0, 1], [(0, 1), (1, 0)], 1)


@pytest.mark.parametrize("writer", [as_gin, as_json_lines, as_tu])
@given(data=st.lists(graphs(), max_size=4))
def test_graphs_are_read_back(writer, data):
    data = [*data, PAIR]
    with saved(writer(data)) as path:
        read = read_graphs(path)
    names = read.features.blocks[0].names
    assert data == [
        (
            [int(names[code]) for code in graph.x.argmax(1)],
            list(map(tuple, graph.edge_index.T.tolist())),
            int(read.classes[graph.y]),
        )
        for graph in read
    ]


@given(
    names=st.lists(st.text('ab,;|\t"\n é', max_size=6).map("<{}>".format), min_size=1, max_size=5),
    separator=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_cells_are_read_back(names, separator, ending, encoding):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending)
    writer.writerows([("name", "smiles"), *((name, "CCO") for name in names)])
    with saved({"t.csv": text.getvalue().encode(encoding)}) as path:
        entries = [(entry.id, entry.content) for entry in stream(Source(path), None)[1]]
    assert entries == [(name, "CCO") for name in names]


@given(st.decimals(-(10**9), 10**9, places=4))
def test_a_number_has_one_name(number):
    spellings = [f"{number:f}", f"{number:+f}0", f"{number:e}", f"{number:,f}"]
    spellings += [text.translate(str.maketrans(".,", ",.")) for text in spellings]
    assert {as_number(text) for text in spellings} == {number}
    assert len({canonical(text) for text in spellings}) == 1


SAMPLES = [
    as_gin([PAIR, PAIR]),
    as_json_lines([PAIR, PAIR]),
    as_tu([PAIR, PAIR]),
    {"t.csv": b'name,smiles,y\n"a, b",CCO,1\nc,c1ccccc1,0\n'},
    {"m.smi": b"CCO a\nc1ccccc1 b\n"},
    {"m.sdf": f"{Chem.MolToMolBlock(Chem.MolFromSmiles('CO'))}> <y>\n1\n\n$$$$\n".encode()},
]
JUNK = [b"", b"\n", b"-1", b"9" * 25, b"nan", b"1e999", b'"', b",", b"[]", b"null", b"\xff", b"\0"]


@pytest.mark.parametrize("files", SAMPLES, ids=lambda files: next(iter(files)))
@given(data=st.data())
def test_damage_gives_an_error_or_valid_graphs(files, data):
    name = data.draw(st.sampled_from(list(files)))
    start = data.draw(st.integers(0, len(files[name])))
    end = start + data.draw(st.sampled_from([0, 1, 3, 1000]))
    junk = data.draw(st.sampled_from(JUNK) | st.binary(max_size=3))
    damaged = files | {name: files[name][:start] + junk + files[name][end:]}
    with saved(damaged) as path, warnings.catch_warnings(action="ignore", category=OGMMWarning):
        try:
            read = read_graphs(path)
        except OGMMError as error:
            message = str(error)
        else:
            assert all(graph.validate() and graph.x.isfinite().all() for graph in read)
            return
    assert str(path) in message
    assert "\n" not in message
