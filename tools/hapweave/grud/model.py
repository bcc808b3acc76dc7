"""The model of one region, and its file. The layout is in docs/methods.md."""

import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hapweave.genome.regions import Region
from hapweave.genome.sites import Sites
from hapweave.grud.network import Network
from hapweave.haplotypes.groups import Groups, starts
from hapweave.networks.shape import Shape
from hapweave.support.errors import DataError
from hapweave.support.sections import Kind, Sections, has_signature, write_sections

MODEL = Kind("model", b"\x89GRUD\r\n\x1a", version=1)
_HEADER_FACTS = ("contig_length", "contig_rank", "build", "haploid_males", "provenance")
_TEXT_COLUMNS = ("ref", "alt", "ids")
_NETWORK_ARRAYS = ("patch_start", "inputs", "graph", "blend", "sharpen")


@dataclass(frozen=True)
class Variants:
    sites: Sites  # biallelic, flanks included
    frequency: NDArray[np.float32]  # of ALT in the panel
    trained_for: NDArray[np.bool_] | None  # None: any input


@dataclass(frozen=True)
class ModelHeader:
    """What matching a cohort needs. Variants are read on use, so a genome's headers take little memory."""

    region: Region
    contig_length: int | None
    contig_rank: int
    build: str | None
    haploid_males: bool
    provenance: str
    variants: Callable[[], Variants]
    path: Path = Path()
    checksum: str = ""

    @property
    def sites(self) -> Sites:
        return self.variants().sites

    @property
    def frequency(self) -> NDArray[np.float32]:
        return self.variants().frequency

    @property
    def trained_for(self) -> NDArray[np.bool_] | None:
        return self.variants().trained_for

    @property
    def core(self) -> slice:
        return slice(*np.searchsorted(self.sites.pos, [self.region.start, self.region.end + 1]).tolist())


@dataclass(frozen=True)
class Model:
    """A region without core sites has a header alone. One too small to train on has no network."""

    header: ModelHeader
    record: dict[str, Any]  # settings, the learning curve and held-out scores
    groupings: tuple[Groups, ...] = ()
    network: Network | None = None
    validated_r2: NDArray[np.float32] | None = None  # [core site]


def save_model(model: Model, path: Path) -> None:
    header, sites = model.header, model.header.sites
    facts = {name: getattr(header, name) for name in _HEADER_FACTS}
    facts["region"] = asdict(header.region)
    facts["record"] = model.record
    arrays: dict[str, NDArray | None] = {
        "sites/step": np.diff(sites.pos, prepend=0),
        "sites/end": sites.end,
        "sites/frequency": header.frequency,
        "sites/trained_for": header.trained_for,
        "scores/validated_r2": model.validated_r2,
    }
    for column in _TEXT_COLUMNS:
        text = "".join(f"{value}\t" for value in getattr(sites, column))
        arrays[f"sites/{column}"] = np.frombuffer(text.encode(), np.uint8)
    facts["groupings"] = len(model.groupings)
    for number, groups in enumerate(model.groupings):
        arrays |= {f"groups{number}/{name}": _narrowed(name, values) for name, values in vars(groups).items()}
    if network := model.network:
        facts["network"] = {"shape": asdict(network.shape), "refines": network.refines}
        arrays |= {f"network/{name}": getattr(network, name) for name in _NETWORK_ARRAYS}
        arrays |= {f"weights/{name}": values for name, values in network.weights.items()}
    write_sections(path, MODEL, facts, {name: array for name, array in arrays.items() if array is not None})


def load_model(path: Path) -> Model:
    file = Sections(path, MODEL)
    groupings = tuple(
        Groups(
            **{
                field.name: _widened(field.name, file[f"groups{number}/{field.name}"])
                for field in fields(Groups)
            }
        )
        for number in range(file.facts["groupings"])
    )
    network = None
    if facts := file.facts.get("network"):
        network = Network(
            shape=Shape(**facts["shape"]),
            refines=facts["refines"],
            weights={
                name.partition("/")[2]: file[name] for name in file.names() if name.startswith("weights/")
            },
            **{name: file[f"network/{name}"] for name in _NETWORK_ARRAYS},
        )
    return Model(
        _header(file), file.facts["record"], groupings, network, _optional(file, "scores/validated_r2")
    )


def find_models(paths: Sequence[Path]) -> list[ModelHeader]:
    """The models in these files and folders, checked for damage, in the order of the genome."""
    headers: dict[Path, ModelHeader] = {}
    for path in paths:
        files = [file for file in sorted(path.iterdir()) if _is_model(file)] if path.is_dir() else [path]
        if not files:
            raise DataError(f"{path} holds no model. Give the folder that train-grud wrote, or its files.")
        for file in files:
            sections = Sections(file, MODEL)
            sections.verify()
            headers[file.resolve()] = _header(sections)
    rank = {header.region.contig: header.contig_rank for header in headers.values()}

    def place(header: ModelHeader) -> tuple[Any, ...]:
        contig = header.region.contig
        natural = re.sub(r"[0-9]+", lambda number: number[0].zfill(20), contig)
        return rank[contig], natural, contig, header.region.start

    ordered = sorted(headers.values(), key=place)
    for left, right in pairwise(ordered):
        if left.region.contig == right.region.contig and right.region.start <= left.region.end:
            raise DataError(
                f"The models {left.path} ({left.region}) and {right.path} ({right.region}) overlap. "
                "Give the models of one training run."
            )
    return ordered


def _is_model(path: Path) -> bool:
    """A file that is named like a model counts, so that a damaged one is refused and not passed over."""
    hidden = path.name.startswith(".")
    return not hidden and path.is_file() and (path.suffix == ".grud" or has_signature(path, MODEL))


def _header(file: Sections) -> ModelHeader:
    return ModelHeader(
        region=Region(**file.facts["region"]),
        variants=partial(_read_variants, file.path.absolute(), file.checksum),
        path=file.path,
        checksum=file.checksum,
        **{name: file.facts[name] for name in _HEADER_FACTS},
    )


@lru_cache(maxsize=4)
def _read_variants(path: Path, checksum: str) -> Variants:
    file = Sections(path, MODEL)
    if file.checksum != checksum:
        raise DataError(f"The model {path} changed during this run. Run again once it is written.")
    ref, alt, ids = (file[f"sites/{column}"].tobytes().decode().split("\t")[:-1] for column in _TEXT_COLUMNS)
    sites = Sites.of(
        file.facts["region"]["contig"], file["sites/step"].cumsum(), ref, alt, ids, file["sites/end"]
    )
    return Variants(sites, file["sites/frequency"], _optional(file, "sites/trained_for"))


def _optional(file: Sections, name: str) -> NDArray | None:
    return file[name] if name in file else None  # noqa: SIM401  # not a dict


def _narrowed(column: str, values: NDArray) -> NDArray:
    if column.endswith("_start"):
        values = np.diff(values)
    return values if values.dtype.kind == "f" else values.astype(np.min_scalar_type(values.max(initial=0)))


def _widened(column: str, values: NDArray) -> NDArray:
    if column.endswith("_start"):
        return starts(values)
    return values if values.dtype.kind == "f" else values.astype(np.int32)
