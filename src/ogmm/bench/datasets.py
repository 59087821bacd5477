"""The benchmarks' data sets, from a folder that the user names or else by PyG's download."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from torch_geometric.datasets import MoleculeNet, TUDataset

from ogmm.graphs.graphset import GraphSet
from ogmm.graphs.readers import read_graphs
from ogmm.runtime.errors import OGMMError, brief
from ogmm.storage.cache import Cache


@dataclass(frozen=True)
class Dataset:
    """Where a data set is and how it is labelled.

    Attributes:
        files: Its possible names in the data folder, the preferred first.
        tu: Its name in TUDataset, if PyG can download it from there.
        molecule_net: Its name in MoleculeNet, likewise.
        label: A table's label column.
        threshold: The value from which a numeric label counts as positive.
    """

    files: tuple[str, ...]
    tu: str | None = None
    molecule_net: str | None = None
    label: str | None = None
    threshold: float | None = None


def _graph_benchmark(name: str, tu: str) -> Dataset:
    return Dataset((f"{name}.txt", f"{name}.txt.gz", tu), tu=tu)


DATASETS = {
    "MUTAG": _graph_benchmark("MUTAG", "MUTAG"),
    "PTC": _graph_benchmark("PTC", "PTC_MR"),
    "NCI1": _graph_benchmark("NCI1", "NCI1"),
    "REDDIT-BINARY": _graph_benchmark("REDDIT-BINARY", "REDDIT-BINARY"),
    "IMDB-MULTI": _graph_benchmark("IMDBMULTI", "IMDB-MULTI"),
    "PROTEINS": _graph_benchmark("PROTEINS", "PROTEINS"),
    "ENZYMES": _graph_benchmark("ENZYMES", "ENZYMES"),
    "BBBP": Dataset(("BBBP.csv",), molecule_net="BBBP", label="p_np"),
    "B3DB": Dataset(("B3DB.tsv.gz", "B3DB_classification.tsv"), label="BBB+/BBB-"),
    "hERG": Dataset(("herg.csv.gz", "herg.csv"), label="pIC50", threshold=5),
    "Tox21-MMP": Dataset(("tox21.csv",), molecule_net="Tox21", label="SR-MMP"),
    "Tox21-AhR": Dataset(("tox21.csv",), molecule_net="Tox21", label="NR-AhR"),
}


def locate(name: str, folder: Path | None) -> Path:
    """The data set's file, anywhere under `folder`; with no folder it is downloaded."""
    dataset = DATASETS[name]
    if folder is not None:
        for file in dataset.files:
            for path in sorted(folder.rglob(file)):
                if path.is_file() or any(path.glob("*_A.txt")):
                    return path
        raise OGMMError(f"{folder} holds no {dataset.files[0]}, which {name} needs")
    root = Cache.of(True).folder
    assert root is not None
    try:
        if dataset.tu:
            return Path(TUDataset(str(root / "data"), dataset.tu).raw_dir)
        if dataset.molecule_net:
            return Path(MoleculeNet(str(root / "data"), dataset.molecule_net).raw_paths[0])
    except (OSError, ImportError) as error:
        raise OGMMError(
            f"cannot download {name} ({brief(error)}); name a folder with --data"
        ) from error
    raise OGMMError(
        f"PyG has no download for {name}; put {dataset.files[0]} in a folder and pass --data"
    )


@lru_cache(maxsize=4)
def load_dataset(name: str, folder: Path | None, source: str | None = None) -> GraphSet:
    """The labelled graphs, or only those whose `Source` column is `source`."""
    dataset = DATASETS[name]
    where = None if source is None else {"Source": source}
    graphs = read_graphs(
        locate(name, folder), dataset.label, threshold=dataset.threshold, where=where
    )
    return graphs[[index for index, graph in enumerate(graphs) if graph.y is not None]]
