"""Time textclf-spark and its peers on a labelled corpus. Writes tables and a chart."""

import argparse
import compileall
import os
import platform
import sys
from importlib.metadata import version
from itertools import product
from pathlib import Path

import textclf_spark
from benchmarks import reporting, shapes
from benchmarks.harness import Bench, ContenderError
from benchmarks.measurements import MEASUREMENTS, Comparison, Skipped

# The shapes have no peer, and run only when they are named.
CHOICES = MEASUREMENTS | shapes.MEASUREMENTS


def parse() -> tuple[Bench, list[str], int]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("corpus", nargs="?", type=Path, help="default: $TEXTCLF_CORPORA/imdb.parquet")
    add("--only", action="append", choices=CHOICES, help="one measurement; may be repeated")
    add("--repeats", type=int, default=1, metavar="N", help="take medians of N runs (default: 1)")
    add("--unspaced", type=Path, metavar="FILE", help="default: zh_hotel.parquet beside the corpus")
    add("--out", type=Path, default=Path("out/bench"), metavar="DIR", help="default: out/bench")
    args = parser.parse_args()
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")
    folder = os.environ.get("TEXTCLF_CORPORA")
    corpus = args.corpus or (Path(folder, "imdb.parquet") if folder else None)
    if corpus is None or not corpus.exists():
        sys.exit(
            f"No corpus {f'at {corpus}' if corpus else 'given'}. Run `make bench CORPUS=FILE` with"
            " a Parquet file of text and label, or set TEXTCLF_CORPORA (see docs/development.md)."
        )
    unspaced = args.unspaced or corpus.with_name("zh_hotel.parquet")
    args.out.mkdir(parents=True, exist_ok=True)
    bench = Bench(corpus.absolute(), unspaced, args.out.absolute())
    return bench, args.only or list(MEASUREMENTS), args.repeats


def main() -> None:
    bench, names, repeats = parse()
    # As pip leaves an installed package, and the peers'.
    compileall.compile_dir(Path(textclf_spark.__file__).parent, quiet=1)
    libraries = ", ".join(f"{name} {version(name)}" for name in ("pyspark", "scikit-learn"))
    machine = (
        f"`{bench.corpus.name}`, {os.cpu_count()} cores ({platform.machine()}),"
        f" Python {platform.python_version()}, {libraries}."
    )
    latest: dict[str, list[Comparison]] = {}
    notes: dict[str, str] = {}
    failed = False
    for round_number, name in product(range(1, repeats + 1), names):
        bench.round, latest[name] = round_number, []
        try:
            latest[name].extend(CHOICES[name](bench))
        except Skipped as reason:
            notes[name] = f"Skipped `{name}`: {reason}."
        except ContenderError as error:
            print(error, file=sys.stderr)
            notes[name] = f"**`{name}` failed in round {bench.round}.**"
            failed = True
        # After each one, and whatever its end: the figures took minutes to get.
        rows = [row for comparisons in latest.values() for row in comparisons]
        tables = reporting.comparisons(rows), reporting.contenders(bench.results)
        text = "\n".join([f"{machine} Rounds: {bench.round}.", *notes.values(), *tables])
        (bench.folder / "results.md").write_text(text + "\n")
    reporting.chart(rows, bench.folder / "chart.html")
    print(f"{text}\n\nThe tables and a chart are in {bench.folder}.")
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
