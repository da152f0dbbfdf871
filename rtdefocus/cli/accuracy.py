"""Printing a profile's report."""

from typing import Any

import click

from rtdefocus.cli.output import print_table


def print_report(report: dict[str, Any]) -> None:
    unit, published, every = report["unit"], report["published"], report["every_tile"]

    def size(value: float) -> str:
        return f"{value:.3g} {unit}" if abs(value) < float("inf") else "-"

    def share(value: float) -> str:
        return f"{value:.2%}" if value >= 0 else "-"

    click.echo(f"{published['tiles']} textured tiles of {report['scenes']}, up to {size(report['reach'])} from focus\n")
    columns = {"68% error": "error_68", "90% error": "error_90", "bias": "bias"}
    shares = {"answered": "answered", "sign right": "sign"}
    rows = [(size(row["defocus"]), row) for row in report["by_defocus"]]
    print_table(
        ["defocus", *columns, *shares],
        (
            [
                name,
                *(size(round(row[key], 4)) for key in columns.values()),
                *(share(row[key]) for key in shares.values()),
            ]
            for name, row in [*rows, ("all", published), ("unfiltered", {"answered": 1} | every)]
        ),
    )
    reasons = [f"{name.replace('_', ' ')} {part:.1%}" for name, part in list(report["reasons"].items())[1:] if part]
    click.echo("\nNo answer counts as an infinite error. Unfiltered is the posterior's mean on every tile.")
    click.echo(f"Without an answer: {', '.join(reasons) or 'none'}.")
    click.echo(f"Within 2 sigma: {share(published['within_2_sigma'])}.", nl=False)
    click.echo(f" Confidently wrong: {share(published['confidently_wrong'])}.")
    if not report["gives_sign"]:
        verdict = "seldom gives" if published["sign"] >= 0 else "cannot give"
        click.echo(f"This camera {verdict} the sign from one frame. Autofocus finds it by moving the lens.")
