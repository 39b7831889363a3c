"""Read a build's metrics, and the dashboard's charts and downloads."""

import csv
import json

import openpyxl


def read_metrics(campaign):
    """Return the parsed `build/figures.json` of `campaign`."""
    return json.loads((campaign.root / "build/figures.json").read_bytes())


def read_chart_labels(page, selector):
    """Return the "name: count" label of each bar in the charts under `selector`."""
    bars = page.locator(f"{selector} .mark-text.role-mark text")
    return [bar.get_attribute("aria-label") for bar in bars.all()]


def click_and_download(page, button_selector):
    """Click `button_selector` on `page`, and return the Playwright download that it starts."""
    with page.expect_download() as download_info:
        page.click(button_selector)
    return download_info.value


def read_workbook_records(path):
    """Return the rows of the active sheet of the workbook `path`, as dicts keyed by header."""
    with open(path, "rb") as file:
        header, *rows = openpyxl.load_workbook(file).active.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def download_findings(page, button_selector):
    """Click `button_selector` on `page`, and return the rows of the downloaded CSV, unescaped."""
    path = click_and_download(page, button_selector).path()
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [
            {name: cell.removeprefix("\t") for name, cell in row.items()}
            for row in csv.DictReader(file)
        ]
