"""Flags to configs, and errors to messages. Each command imports only what it needs."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import tyro
from tyro.conf import Positional

from capsjax.config.options import Options
from capsjax.errors import CapsjaxError
from capsjax.files import write_json

Flattened = Annotated[Options, tyro.conf.arg(name="")]


def repro(options: Flattened) -> None:
    """Train many seeds of one model, test them, and report how far they agree."""
    from capsjax.pipeline import carry_out, plan_run
    from capsjax.report.terminal import show_run

    show_run(carry_out(plan_run(options), options.out))


def evaluate(
    run: Positional[Path],
    corpus: str | None = None,
    skip_unreadable: bool = False,
    out: Path | None = None,
) -> None:
    """Score a run again on its saved test clips, or on another corpus.

    Args:
        run: A run folder.
        corpus: Another corpus, or the run's own if it has moved. Audio trained on is left out.
        skip_unreadable: Leave out clips that cannot be read.
        out: A JSON file for the figures, in the shape of metrics.json.
    """
    from capsjax.report.terminal import show_evaluation
    from capsjax.runs.folder import check_output
    from capsjax.runs.run import load

    saved = load(run)
    check_output(out)
    metrics = saved.evaluate(corpus, skip_unreadable=skip_unreadable)
    show_evaluation(saved, metrics)
    if out:
        write_json(out, metrics)


def predict(
    run: Positional[Path],
    audio: Positional[tuple[Path, ...]],
    fold: int | None = None,
    seed: int | None = None,
    uncalibrated: bool = False,
    out: Path | None = None,
) -> None:
    """Name the emotion in each recording, with the mean of a run's models.

    Args:
        run: A run folder.
        audio: Files, folders or manifests.
        fold: Use only this fold's models.
        seed: Use only this seed's models.
        uncalibrated: Give the probabilities as they are in predictions.csv.
        out: A CSV file for the table. By default it is printed.
    """
    from capsjax.data.tables import write_rows, write_table
    from capsjax.runs.folder import check_output
    from capsjax.runs.run import load

    saved = load(run)
    check_output(out, inputs=audio)
    result = saved.verdicts(list(audio), None, fold, seed, uncalibrated)
    if out:
        write_table(out, result.header, result.rows)
    else:
        write_rows(sys.stdout, result.header, result.rows)
    if saved.config.data.synthetic:
        print("This run learned from synthetic speech; it knows no real voice.", file=sys.stderr)
    for line in result.notes:
        print(line, file=sys.stderr)
    if result.unreadable:
        raise CapsjaxError("\n  ".join(["These have no row:", *result.unreadable]))


def inspect(corpus: Positional[str]) -> None:
    """Count a corpus's clips, and name the unreadable, silent and repeated ones.

    Args:
        corpus: demo, emodb, ravdess, a folder or a manifest.
    """
    import rich

    from capsjax.data.inspection import overview
    from capsjax.data.sources import open_corpus
    from capsjax.data.survey import survey

    opened = open_corpus(corpus)
    rich.print(overview(opened, survey(opened)))


def run_command(
    command: Callable[..., Any] | dict[str, Callable[..., Any]],
    args: Sequence[str] | None = None,
    prog: str | None = None,
) -> None:
    """Call a function, or one of several, with the flags. A user's mistake prints no traceback."""
    parse: Any = tyro.extras.subcommand_cli_from_dict if isinstance(command, dict) else tyro.cli
    try:
        parse(command, args=args, prog=prog)
    except (CapsjaxError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("Interrupted. The same command resumes a run.", file=sys.stderr)
        sys.exit(130)


def main(args: Sequence[str] | None = None) -> None:
    commands: list[Callable[..., None]] = [repro, evaluate, predict, inspect]
    run_command({command.__name__: command for command in commands}, args, prog="capsjax")
