"""`amiss compare`: does any treatment of the suspect values improve a model?"""

from __future__ import annotations

from typing import Annotated, Any

import typer

from amiss.cli import options


@options.with_reading
def compare(
    file: options.File,
    target: Annotated[str, typer.Option(metavar="COL", help="The column to predict.")],
    model: Annotated[str, typer.Option(metavar="KIND", help="linear, or trees for gradient boosting.")] = "linear",
    scoring: Annotated[
        str | None, typer.Option(metavar="NAME", help="A scikit-learn scoring, in place of squared error or log loss.")
    ] = None,
    folds: Annotated[int | None, typer.Option(metavar="N", min=2, help="How many folds, in place of 5.")] = None,
    groups: Annotated[
        str | None, typer.Option(metavar="COL", help="Keep each group of rows on one side of every split.")
    ] = None,
    time: Annotated[str | None, typer.Option(metavar="COL", help="Always test on later rows.")] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="A column that must not be a feature. Repeat it for more.")
    ] = None,
    task: Annotated[
        str | None, typer.Option(metavar="KIND", help="regression or classification, if the guess is wrong.")
    ] = None,
    rule: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take extremes from a textbook fence, such as iqr or zscore.")
    ] = None,
    table: options.TableName = None,
    **reading: Any,
) -> None:
    """Test whether blanking, capping or dropping suspect values improves a model."""
    from amiss.cli.printing import screen
    from amiss.progress import working

    with working("starting"):
        from amiss.estimators import comparison

    settings: dict[str, Any] = {"model": model, "scoring": scoring, "cv": folds, "task": task, "rule": rule}
    result = comparison.compare(
        file,
        target,
        groups=groups,
        time=time,
        exclude=exclude,
        table=table,
        **reading,
        **settings,
    )
    encoding = screen()["encoding"]
    print(str(result).encode(encoding, "backslashreplace").decode(encoding))
