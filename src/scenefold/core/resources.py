"""Locates `schemas/` and `expectations/`: inside the wheel, or at the root of a checkout."""

from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).parents[1]
_RESOURCE_ROOT = (
    PACKAGE_DIRECTORY / "package_data"
    if (PACKAGE_DIRECTORY / "package_data").is_dir()
    else PACKAGE_DIRECTORY.parents[1]
)

SCHEMAS_DIRECTORY = _RESOURCE_ROOT / "schemas"
EXPECTATIONS_DIRECTORY = _RESOURCE_ROOT / "expectations"

# `schemas/format-N/` has the release schemas of earlier format N; `schemas/` has the current ones.
RELEASE_FORMAT = len(list(SCHEMAS_DIRECTORY.glob("format-*"))) + 1
