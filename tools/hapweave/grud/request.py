"""What the user asks of a cohort's reading and matching."""

from dataclasses import dataclass
from pathlib import Path

DEFAULT_MIN_OVERLAP = 0.1


@dataclass(frozen=True)
class CohortRequest:
    models: tuple[Path, ...]
    inputs: tuple[Path, ...]
    sex: Path | None = None
    evidence: str = "auto"  # or "calls" or "likelihoods"
    min_overlap: float = DEFAULT_MIN_OVERLAP
    reference: Path | None = None
    min_base_quality: int = 13
    min_mapping_quality: int = 20
    report: Path | None = None
    tmp_dir: Path | None = None
    threads: int = 1

    @property
    def files(self) -> list[Path | None]:
        """Everything that is read, and so must not be written over."""
        return [*self.models, *self.inputs, self.sex, self.reference]
