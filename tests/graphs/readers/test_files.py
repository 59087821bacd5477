"""Files that are absent, damaged, of the wrong kind or too large."""

import gzip
import io
import pickle
import zipfile

import pytest

from ogmm.graphs.features import Features
from ogmm.graphs.readers import limits, read_graphs
from ogmm.runtime.errors import OGMMError

TABLE = b"smiles\n" + b"CCO\n" * 1000
GIN = "2\n2 0\n0 1 1\n1 1 0\n2 0\n0 0\n1 0\n"


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


BAD = {
    "empty.csv": (b"", "the file is empty"),
    "blank.csv": (b"\n\n", "no graphs"),
    "cut.csv.gz": (gzip.compress(TABLE)[:-10], "cut short"),
    "cut.zip": (zipped({"t.csv": TABLE})[:-30], "cut short"),
    "cut.json": (b'[{"nodes": [', "line 1: this is not valid JSON"),
    "deep.json": (b"[" * 100_000, "not valid JSON"),
    "two.zip": (zipped({"a.csv": TABLE, "b.csv": TABLE}), "holds 2 files"),
    "broken.xlsx": (zipped({"xl/workbook.xml": "<"}), "the workbook is damaged"),
    "image.csv": (bytes(range(256)), "binary file"),
    "letter.txt": (b"Dear colleague,\nhere are the data.\n", "no column holds SMILES"),
    "graphs.pkl": (pickle.dumps([]), "a pickle, which is never opened"),
    "model.safetensors": (b"{}", "this is a model"),
    "old.xls": (b"\xd0\xcf\x11\xe0", "save it as .xlsx"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_named_with_the_cause(write, name):
    content, message = BAD[name]
    with pytest.raises(OGMMError, match=f"{name}.*{message}"):
        read_graphs(write(name, content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(OGMMError, match=r"absent\.csv: no such file"):
        read_graphs(tmp_path / "absent.csv")


def test_an_option_for_tables_is_refused_elsewhere(write):
    with pytest.raises(OGMMError, match="no column 'lab'; it has no columns"):
        read_graphs(write("g.txt", GIN), where={"lab": "a"})


@pytest.mark.parametrize(
    ("limit", "value", "name", "content"),
    [
        ("FREE_EXPANSION", 1000, "t.csv.gz", gzip.compress(TABLE * 100)),
        ("FREE_EXPANSION", 1000, "t.zip", zipped({"t.csv": TABLE * 100})),
        ("MAX_LINE", 5, "t.csv", TABLE),
        ("MAX_SMILES", 2, "t.csv", TABLE),
        ("MAX_LOADED", 20, "g.json", '{"nodes": [{}],\n"edges": []}'),
        ("MAX_NODES", 1, "g.json", '{"nodes": [{}, {}], "edges": []}'),
        ("MAX_GRAPH_VALUES", 3, "g.txt", GIN),
        ("MAX_SET_VALUES", 7, "g.txt", GIN),
        ("MAX_CLASSES", 1, "t.csv", "smiles,y\nC,a\nN,b\n"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isupper() else "",
)
def test_limits_are_held(write, monkeypatch, limit, value, name, content):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(OGMMError, match=f"{name}.*the limit of"):
        read_graphs(write(name, content))


def test_a_small_file_cannot_ask_for_a_huge_matrix(write):
    path = write("g.txt", "1\n50000 0\n" + "".join(f"{n} 0\n" for n in range(50_000)))
    with pytest.raises(OGMMError, match="2,500,000,000 node feature values in a graph"):
        read_graphs(path)


def test_a_graph_without_features_suits_a_constant_column(write):
    graphs = read_graphs(write("g.txt", "1\n2 0\n0 0\n0 0\n"), features=Features.continuous(1))
    assert graphs[0].x.tolist() == [[1], [1]]
