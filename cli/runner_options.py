"""The options that say where runs happen."""

import click

from ledger.lab.runners import MOST_JOBS

jobs = click.option(
    "--jobs",
    type=click.IntRange(1, MOST_JOBS),
    metavar="N",
    help="Runs at once. By default 1, or all that a cluster can take.",
)
cluster = click.option("--cluster", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
