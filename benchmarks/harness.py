"""What every benchmark shares: measured processes, peers, a cache of prepared files, and result tables."""

import argparse
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data"
SEARCH_PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])

# Linux counts the memory that a child inherits at fork in its peak, so a small process starts the command.
MEASURER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as out:
    print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=out)
sys.exit(status != 0)
"""

Cell = str | int | float | bool | None


@dataclass(frozen=True)
class Usage:
    """The cost of one whole process, its children included."""

    wall: float  # seconds
    cpu: float  # user and system seconds
    peak_mb: float

    def cells(self) -> dict[str, Cell]:
        return {"wall s": round(self.wall, 2), "CPU s": round(self.cpu, 2), "peak MB": round(self.peak_mb)}


def run(*command: object, cwd: Path | None = None, stdout: Path | None = None) -> Usage:
    """Run a command to its end and measure it. A failure stops the benchmark and shows its log."""
    words = [str(word) for word in command]
    program = shutil.which(words[0], path=SEARCH_PATH)
    if program is None:
        sys.exit(f"{words[0]} is not on PATH.")
    with tempfile.TemporaryDirectory() as folder:
        figures, log = Path(folder, "figures"), Path(folder, "log")
        with log.open("ab") as errors, (stdout or log).open("wb" if stdout else "ab") as output:
            process = subprocess.run(
                [sys.executable, "-ISc", MEASURER, figures, program, *words[1:]],
                cwd=cwd,
                stdout=output,
                stderr=errors,
                env=os.environ | {"PATH": SEARCH_PATH},
            )
        if process.returncode:
            sys.exit(f"{shlex.join(words)} failed:\n{log.read_text(errors='replace')[-3000:]}")
        wall, cpu, peak = map(float, figures.read_text().split())
    return Usage(wall, cpu, peak / (2**20 if sys.platform == "darwin" else 2**10))


def arguments(description: str | None) -> argparse.ArgumentParser:
    """The options of every benchmark. A module may add its own."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--work",
        type=Path,
        default=os.environ.get("HAPWEAVE_BENCH", ROOT / "work" / "benchmarks"),
        help="folder for prepared inputs, models and results (default: $HAPWEAVE_BENCH or work/benchmarks)",
    )
    parser.add_argument("--only", choices=["accuracy", "timing"], help="run one kind of measurement")
    parser.add_argument("--threads", type=int, default=2, help="threads for every program (default: 2)")
    parser.add_argument(
        "--repeats", type=int, default=1, help="time each job this often and keep the fastest"
    )
    parser.add_argument("--quick", action="store_true", help="check the benchmark itself on a small setting")
    return parser


class Bench:
    """One run of a benchmark module. Its tables go to stdout and to NAME.md and NAME.json in WORK/results."""

    def __init__(self, name: str, options: argparse.Namespace) -> None:
        self.name = name
        self.threads: int = options.threads
        self.quick: bool = options.quick
        self.accuracy: bool = options.only != "timing"
        self.timing: bool = options.only != "accuracy"
        self.work: Path = options.work.resolve() / ("quick" if self.quick else "")
        self.scratch = self.work / "scratch" / name  # outputs that every run makes anew
        self._repeats: int = options.repeats
        self._results = self.work / "results" / "-".join(filter(None, [name, options.only]))
        self._tables: dict[str, Sequence[Mapping[str, Cell]]] = {}
        self._lacking: set[str] = set()
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(parents=True)
        self._results.parent.mkdir(exist_ok=True)

    def has(self, program: str) -> bool:
        """Whether a peer is on PATH. The results name those that are not."""
        found = shutil.which(program, path=SEARCH_PATH) is not None
        if not found and program not in self._lacking:
            self._lacking.add(program)
            print(f"{program} is not on PATH, so its rows are left out.", file=sys.stderr)
        return found

    def cached(self, name: str, make: Callable[[Path], object]) -> Path:
        """The folder WORK/name, which `make` fills unless an earlier run did. Never for timings."""
        folder = self.work / name
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial") as partial:
                made = Path(partial, "made")
                made.mkdir()
                make(made)
                if not folder.exists():
                    made.rename(folder)
        return folder

    def time(self, *command: object, cwd: Path | None = None, stdout: Path | None = None) -> Usage:
        """The fastest of `--repeats` fresh runs."""
        usages = [run(*command, cwd=cwd, stdout=stdout) for _ in range(self._repeats)]
        return min(usages, key=lambda usage: usage.wall)

    def table(self, title: str, rows: Sequence[Mapping[str, Cell]]) -> None:
        """Print a table now and save all tables so far. Floats show four digits; a bool reads yes or NO."""
        self._tables[title] = rows
        print(_markdown(title, rows), flush=True)
        facts = {"processor": _processor(), "threads": self.threads, "lacking peers": sorted(self._lacking)}
        heading = f"# {self.name}\n\n" + "".join(
            f"- {key}: {value}\n" for key, value in facts.items() if value
        )
        pages = [heading, *(_markdown(*table) for table in self._tables.items())]
        self._results.with_suffix(".md").write_text("\n".join(pages))
        text = json.dumps(facts | {"tables": self._tables}, indent=1, default=lambda number: number.item())
        self._results.with_suffix(".json").write_text(text + "\n")


def target(
    measure: str, value: float | None, *, least: float | None = None, most: float | None = None
) -> dict:
    """A row that sets a measured value against its bound. Either is None where a peer is lacking."""
    bound = least if most is None else most
    met = None if value is None or bound is None else bool(value >= bound if most is None else value <= bound)
    wanted = None if bound is None else f"{'at least' if most is None else 'at most'} {_text(bound)}"
    return {"measure": measure, "value": value, "target": wanted, "met": met}


def _text(cell: Cell) -> str:
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return "yes" if cell else "NO"
    if isinstance(cell, float):
        return f"{cell:.4f}" if abs(cell) < 1 else f"{cell:.4g}" if abs(cell) < 1000 else f"{cell:,.0f}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)


def _markdown(title: str, rows: Sequence[Mapping[str, Cell]]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([_text(row.get(name)) for name in columns] for row in rows)]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores"
