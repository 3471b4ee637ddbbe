"""The progress bar of `verbose`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

#: Called with a stage's name and the share of it that is done.
Report = Callable[[str, float], None]


@contextmanager
def reporting(verbose: object) -> Iterator[Report | None]:
    if not verbose:
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = *Progress.get_default_columns()[:3], TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("Reading the table", total=1.0)
        yield lambda stage, share: bar.update(task, description=stage, completed=min(share, 0.999))
        bar.update(task, description="Fitted", completed=1.0)
