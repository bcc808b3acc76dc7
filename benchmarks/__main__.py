"""Run every benchmark, one after another, and join their results into one page."""

import subprocess
import sys
from pathlib import Path

from benchmarks.harness import ROOT, arguments


def main() -> None:
    modules = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    names = [module.stem for module in modules if "\ndef main(" in module.read_text()]
    parser = arguments(__doc__)
    parser.add_argument(
        "--skip", action="append", choices=names, default=[], help="leave one out; may repeat"
    )
    options = parser.parse_args()
    shared = ["--work", options.work.resolve(), "--threads", options.threads, "--repeats", options.repeats]
    shared += (["--only", options.only] if options.only else []) + (["--quick"] if options.quick else [])
    results = options.work / ("quick" if options.quick else "") / "results"
    page = results / "all.md"
    results.mkdir(parents=True, exist_ok=True)
    page.write_text("")
    started = page.stat().st_mtime

    failed = []
    for name in (name for name in names if name not in options.skip):
        print(f"# {name}\n", flush=True)
        if subprocess.run(
            [sys.executable, "-m", f"benchmarks.{name}", *map(str, shared)], cwd=ROOT
        ).returncode:
            failed.append(name)
    fresh = [path for path in sorted(results.glob("*.md")) if path.stat().st_mtime > started]
    page.write_text("\n".join(path.read_text() for path in fresh))
    print(f"All tables are in {page}.")
    if failed:
        sys.exit(f"These benchmarks failed: {', '.join(failed)}")


main()
