"""Reading graphs and molecules from files, encoded as a model expects them.

A format's module turns a file into raw `Entry` records, and knows nothing of models. An `Encoder`
turns entries into PyG graphs, and knows nothing of files. `reading` joins the two.
"""

from ogmm.graphs.readers.encoder import Encoder
from ogmm.graphs.readers.entries import Entry, Row
from ogmm.graphs.readers.molecules import FEATURIZERS, Featurizer
from ogmm.graphs.readers.reading import from_networkx, read_graphs, read_source, stream
from ogmm.graphs.readers.source import Source

__all__ = [
    "FEATURIZERS",
    "Encoder",
    "Entry",
    "Featurizer",
    "Row",
    "Source",
    "from_networkx",
    "read_graphs",
    "read_source",
    "stream",
]
