import bz2
import gzip
import io
import lzma
import zipfile

import openpyxl
import pytest
from rdkit import Chem

from ogmm.graphs.readers import Source, read_graphs, stream
from ogmm.runtime.errors import OGMMError, OGMMWarning

TABLE = "name,smiles,pIC50\néthanol,CCO,4.5\nbenzene,c1ccccc1,5\nsalt,[Na+].[Cl-],6.25\n"
SMILES = ["CCO", "c1ccccc1", "[Na+].[Cl-]"]


def zipped(text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("inner/table.csv", text)
        archive.writestr("__MACOSX/inner/._table.csv", "\0")
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def labels(graphs):
    return [None if graph.y is None else graphs.classes[graph.y] for graph in graphs]


def ids(path, **options):
    return [entry.id for entry in stream(Source(path, **options), None)[1]]


ROWS = [["name", "smiles", "pIC50"], ["éthanol", "CCO", 4.5], ["benzene", "c1ccccc1", 5]]
FORMS = {
    "plain.csv": TABLE,
    "tabs.tsv": TABLE.replace(",", "\t"),
    "bars.txt": TABLE.replace(",", "|"),
    "german.csv": TABLE.replace(",", ";").replace("4.5", "4,5").replace("6.25", "6,25"),
    "quoted-commas.csv": TABLE.replace("4.5", '"4,5"').replace("6.25", '"1.250,5"'),
    "hinted.csv": "sep=;\n" + TABLE.replace(",", ";"),
    "bom.csv": TABLE.encode("utf-8-sig"),
    "crlf.csv": TABLE.replace("\n", "\r\n"),
    "cr.csv": TABLE.replace("\n", "\r"),
    "windows.csv": TABLE.encode("cp1252"),
    "utf16.csv": TABLE.encode("utf-16"),
    "utf16-bare.csv": TABLE.encode("utf-16-be"),
    "blank-rows.csv": "\n" + TABLE.replace("\n", "\n,,\n\n"),
    "title.csv": "SMILES of assay 12, second run\n\n" + TABLE,
    "CAPITALS.CSV": TABLE.replace("name,smiles,pIC50", "Name,SMILES,PIC50"),
    "padded.csv": TABLE.replace(",", " , ").replace("CCO", "CCO\0"),
    "joined.csv": TABLE.replace("salt", "\ufeffname,smiles,pIC50\nsalt"),
    "unnamed.csv": TABLE.replace("smiles", "structure"),
    "two-headers.csv": "what,how,result\n" + TABLE.replace("smiles", "structure"),
    "no-last-newline.csv": TABLE.rstrip(),
    "table.csv.gz": gzip.compress(TABLE.encode()),
    "table.csv.bz2": bz2.compress(TABLE.encode()),
    "table.csv.xz": lzma.compress(TABLE.encode()),
    "table.zip": zipped(TABLE),
    "table.xlsx": workbook(
        cover=[["About these data"]], data=[["Assay 12"], [], *ROWS, ["salt", SMILES[2], "6,25"]]
    ),
    "table.smi": "smiles name pIC50\nCCO éthanol 4.5\nc1ccccc1 benzene 5\n[Na+].[Cl-] salt 6.25\n",
}


@pytest.mark.parametrize("name", FORMS)
def test_a_table_reads_alike_however_it_was_saved(write, name):
    path = write(name, FORMS[name])
    graphs = read_graphs(path, label="pIC50", threshold=5)
    assert [graph.smiles for graph in graphs] == SMILES
    assert labels(graphs) == ["0", "1", "1"]
    assert ids(path) == ["éthanol", "benzene", "salt"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ["этиловый спирт", "уксусная кислота", "поваренная соль"]),
        ("shift_jis", ["エチルアルコール", "ベンゼンの試料", "塩化ナトリウム"]),
    ],
)
def test_other_scripts_are_decoded(write, encoding, names):
    rows = "".join(f"{smiles},{name}\n" for smiles, name in zip(SMILES, names, strict=True))
    assert ids(write("t.csv", f"smiles,name\n{rows * 3}".encode(encoding))) == names * 3


@pytest.mark.parametrize(
    ("written", "classes", "expected"),
    [
        (["1", "-1", "+1.0"], ("-1", "1"), ["1", "-1", "1"]),
        (["10", "9", "9.0"], ("9", "10"), ["10", "9", "9"]),
        (["BBB-", "BBB+", ""], ("BBB+", "BBB-"), ["BBB-", "BBB+", None]),
        (["yes", "no", "Yes"], ("no", "Yes"), ["Yes", "no", "Yes"]),
        (["NA", "#DIV/0!", "none"], ("none",), [None, None, "none"]),
        (["é", "e\u0301", "z"], ("z", "é"), ["é", "é", "z"]),
    ],
)
def test_labels_become_sorted_classes(write, written, classes, expected):
    graphs = read_graphs(write("t.csv", "smiles,label\n" + "".join(f"C,{x}\n" for x in written)))
    assert graphs.classes == classes
    assert labels(graphs) == expected


@pytest.mark.parametrize("header", ["smiles,active,other", "smiles,label,target"])
def test_no_label_column_is_guessed(write, header):
    graphs = read_graphs(write("t.csv", f"{header}\nCCO,1,0\n"))
    assert graphs.classes == ()
    assert "y" not in graphs[0]


def test_a_word_among_numeric_labels_is_reported(write):
    with pytest.warns(OGMMWarning, match="row 4: the label 'tbd' stands among numbers"):
        read_graphs(write("t.csv", "smiles,y\nC,0\nN,1\nO,tbd\n"))


def test_rows_that_are_not_molecules_are_reported_and_add_no_class(write):
    text = "smiles,y\n,nM\nCCO,0\n\nC1CC,1\nCC O,1\nCCN,1,x\nCCC,1\nTotal,3\n"
    with pytest.warns(
        OGMMWarning, match=r"skipped 5 of 7: row 2 \(there is no SMILES\), rows 5, 9"
    ):
        graphs = read_graphs(write("t.csv", text))
    assert [graph.smiles for graph in graphs] == ["CCO", "CCC"]
    assert graphs.classes == ("0", "1")


def test_a_table_needs_no_header(write):
    graphs = read_graphs(write("t.csv", "CCO,1\nCCN,0\n"), label="2")
    assert labels(graphs) == ["1", "0"]


def test_the_smiles_column_is_named_only_where_several_fit(write):
    path = write("t.csv", "smiles_length,canonical_smiles,parent_smiles\n3,CCO,CCN\n")
    with pytest.raises(OGMMError, match=r"several columns hold SMILES \(canonical_smiles, parent"):
        read_graphs(path)
    assert read_graphs(path, smiles="parent_smiles")[0].smiles == "CCN"
    assert read_graphs(write("u.csv", "smiles_length,iso_smiles\n3,CCO\n"))[0].smiles == "CCO"


SOURCES = "smiles,lab,year,y\nC,a,2020,x\nCC,b,2020.0,y\nCCC,B,2021,y\nCCCC,c,2020,z\n"


@pytest.mark.parametrize(
    ("where", "atoms"),
    [({"lab": "b"}, [2, 3]), ({"lab": ["a", "c"]}, [1, 4]), ({"Lab": "b", "year": 2020}, [2])],
)
def test_rows_are_selected_and_keep_the_classes_of_the_whole_file(write, where, atoms):
    graphs = read_graphs(write("t.csv", SOURCES), where=where)
    assert [graph.num_nodes for graph in graphs] == atoms
    assert graphs.classes == ("x", "y", "z")


def test_selecting_labels_drops_the_other_classes(write):
    graphs = read_graphs(write("t.csv", SOURCES), label="y", where={"y": ["x", "z"]})
    assert graphs.classes == ("x", "z")


def test_a_value_that_no_row_has_is_reported(write):
    path = write("t.csv", SOURCES)
    with pytest.warns(OGMMWarning, match="no row has lab = d"):
        read_graphs(path, where={"lab": ["a", "d"]})
    with pytest.raises(OGMMError, match="no row has lab = d; its values include 'a', 'b'"):
        read_graphs(path, where={"lab": "d"})


def test_a_column_of_three_decimals_is_read_so_with_a_warning(write):
    with pytest.warns(OGMMWarning, match="decimal comma"):
        graphs = read_graphs(write("t.csv", "smiles;y\nC;4,999\nN;5,001\n"), threshold=5)
    assert labels(graphs) == ["0", "1"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TABLE, {"label": "ic50"}, "no column 'ic50'; choose from name, smiles, pIC50"),
        (TABLE, {"threshold": 5}, "no labels to apply the threshold to"),
        (TABLE, {"split": "density"}, "a split and a domain go together"),
        (TABLE[:-9], {}, "row 4: the file ends within this row"),
        ("smiles,y,y\nC,1,0\n", {"label": "y"}, "2 columns are called 'y'"),
        ("smiles,y\nC,>10\n", {"threshold": 5}, "row 2: the label '>10' is not a plain number"),
        ("smiles;y\nC;1,234\nN;950\n", {"threshold": 5}, "row 2: the mark in '1,234'"),
        ("smiles;y\nC;1.234\nN;9,5\n", {"threshold": 5}, "row 2: the mark in '1.234'"),
        ("smiles,y\n" + "".join(f"C,{n}.5\n" for n in range(20)), {}, "measurements"),
        ('smiles,name\nC,"open\nN,b\n', {}, "row 2: .* quotation marks"),
        ("a,b\n1,2\n", {}, r"no column holds SMILES \(there are: a, b\)"),
        ("smiles,y\n", {}, "no graphs"),
        ("smiles\nxyz\n", {}, r"cannot use row 2 \(the SMILES does not parse\)"),
    ],
)
def test_a_mistake_is_named(write, text, options, message):
    with pytest.raises(OGMMError, match=rf"t\.csv.*{message}"):
        read_graphs(write("t.csv", text), **options)


def test_a_second_sheet_of_molecules_is_reported(write):
    with pytest.warns(OGMMWarning, match="read the sheet 'train' only, not test"):
        assert len(read_graphs(write("t.xlsx", workbook(train=ROWS, test=ROWS[:2])))) == 2


@pytest.mark.parametrize("name", ["m.smi", "m.txt"])
def test_a_smiles_list_names_its_molecules(write, name):
    path = write(name, "CCO ethyl alcohol\r\n\r\nC[C@H](N)O |&1:1| mix\r\nCCN\r\n")
    assert ids(path) == ["ethyl alcohol", "mix", "CCN"]
    assert [graph.num_nodes for graph in read_graphs(path)] == [3, 4, 3]


def sdf_record(smiles, title, label):
    mol = Chem.AddHs(Chem.MolFromSmiles(smiles))
    mol.SetProp("_Name", title)
    field = f">  <Activity>  (1)\n{label}\n\n" if label else ""
    return f"{Chem.MolToMolBlock(mol)}{field}$$$$\n"


SDF = sdf_record("CCO", "", "") + sdf_record("c1ccccc1", "benzene", "high")


@pytest.mark.parametrize(
    "text", [SDF, SDF.replace("\n", "\r\n"), SDF.lstrip("\n"), "\n" + SDF, SDF[: -len("$$$$\n")]]
)
def test_an_sdf_has_its_fields_as_columns(write, text):
    path = write("m.sdf", text)
    graphs = read_graphs(path, label="activity")
    assert [(graph.smiles, graph.num_nodes) for graph in graphs] == [("CCO", 3), ("c1ccccc1", 6)]
    assert labels(graphs) == [None, "high"]
    assert ids(path) == ["1", "benzene"]


@pytest.mark.parametrize("lost", [9, 200])
def test_a_truncated_sdf_is_refused(write, lost):
    with pytest.raises(OGMMError, match="record 2 has no end"):
        read_graphs(write("m.sdf", SDF[:-lost]))
