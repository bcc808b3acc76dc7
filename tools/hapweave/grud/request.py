"""What the user asks of a cohort's reading and matching."""

from dataclasses import dataclass
from pathlib import Path

from hapweave.formats.table_options import TableLayout

_PLINK = (".bed", ".bim", ".fam", ".pgen", ".pvar", ".psam")


@dataclass(frozen=True)
class CohortRequest:
    models: tuple[Path, ...]
    inputs: tuple[Path, ...]
    layout: TableLayout | None = None
    sex: Path | None = None
    evidence: str = "auto"  # or "calls" or "likelihoods"
    min_overlap: float = 0.1
    reference: Path | None = None
    min_base_quality: int = 10
    min_mapping_quality: int = 10
    report: Path | None = None
    tmp_dir: Path | None = None
    threads: int = 1

    @property
    def files(self) -> list[Path | None]:
        """Everything that is read, and so must not be written over."""
        given = (*self.models, *self.inputs)
        files = [file for path in given for file in (path.iterdir() if path.is_dir() else [path])]
        plink_sets = [path for path in self.inputs if path.suffix in _PLINK]
        beside = [path.with_suffix(suffix) for path in plink_sets for suffix in _PLINK]
        return [*files, *beside, self.sex, self.reference, self.layout.map if self.layout else None]
