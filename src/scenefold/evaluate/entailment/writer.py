"""Write a test set's directory: all pairs, a file per split, a dataset card and task files."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.errors import DataError, UsageError
from scenefold.core.files import write_atomically
from scenefold.core.split_names import sanitize_split_names
from scenefold.core.text import format_count
from scenefold.evaluate.entailment.dataset_card import render_dataset_card
from scenefold.evaluate.entailment.pairs import EntailmentSet, generate_entailment_set
from scenefold.evaluate.harnesses.task_files import render_task_files
from scenefold.evaluate.limits import DEFAULT_MAX_PAIRS
from scenefold.evaluate.pairs_file import PAIRS_FILE, read_pairs, serialize_pairs
from scenefold.release.reader import Release, open_release
from scenefold.release.storage import require_outside_releases

_SPLIT_FILE_TEMPLATE = "splits/{}.parquet"


def entailment(
    release: Release | str | os.PathLike[str],
    out: str | os.PathLike[str],
    seed: int = 0,
    *,
    most_pairs: int = DEFAULT_MAX_PAIRS,
    replace: bool = False,
) -> EntailmentSet:
    """Generate a test set of at most `most_pairs` pairs, and write it into the directory `out`.

    The same `release` and `seed` produce the same bytes. If `out` contains a different test set and
    `replace` is false, raises `UsageError`.
    """
    release = open_release(release)
    require_outside_releases(Path(out), "Choose another --out.")
    test_set = generate_entailment_set(release, seed, most_pairs)
    if not len(test_set.pairs):
        raise DataError(
            f"Release {release.version} yields no pairs. A sentence needs a video of which it is "
            "certainly true, another in the same split of which it is certainly false, and "
            "English or Japanese terms: "
            f"{len(test_set.left_out):,} of {test_set.words:,} could not be phrased. Its actions "
            "must also be reliably labelled, which excluded "
            f"{format_count(len(test_set.unreliable_predicates), 'predicate')}. To raise "
            "completeness, add annotators or merge synonyms with `scenefold words`."
        )
    pairs = test_set.pairs
    contents_by_path = {PAIRS_FILE: serialize_pairs(pairs, release.version, seed)}
    split_names, split_files = _get_split_names(pairs), {}
    for split, name in split_names.items():
        split_files[name] = _SPLIT_FILE_TEMPLATE.format(name)
        split_pairs = pairs.filter(pc.equal(pairs["split"], split))
        contents_by_path[split_files[name]] = serialize_pairs(split_pairs, release.version, seed)
    sha256 = hashlib.sha256(contents_by_path[PAIRS_FILE]).hexdigest()
    contents_by_path["README.md"] = render_dataset_card(
        test_set, release, seed, split_files, sha256
    ).encode()
    contents_by_path |= render_task_files(split_names)
    _write_files(contents_by_path, Path(out), replace)
    return test_set


def _get_split_names(pairs: pa.Table) -> dict[str, str]:
    """Map each split in `pairs` to its name in `datasets`, file names and task names."""
    return sanitize_split_names(pairs["split"].unique().to_pylist())


def _write_files(contents_by_path: dict[str, bytes], output_directory: Path, replace: bool) -> None:
    """Write `contents_by_path` into `output_directory`.

    Files with different content are overwritten only if they belong to a test set and `replace` is
    true. The split files and task files of the replaced test set are deleted.
    """
    conflicting_paths = [
        name
        for name, content in contents_by_path.items()
        if (output_directory / name).exists() and (output_directory / name).read_bytes() != content
    ]
    if conflicting_paths and not (output_directory / PAIRS_FILE).exists():
        raise UsageError(
            f"{output_directory / conflicting_paths[0]} exists and is not part of a test set. "
            "Choose another --out."
        )
    if conflicting_paths and not replace:
        raise UsageError(
            f"{output_directory} contains a different test set. "
            "Choose another --out, or pass --replace."
        )
    if conflicting_paths:
        with suppress(DataError):  # The splits of a corrupt test set are unknown.
            split_names = _get_split_names(read_pairs(output_directory))
            split_files = map(_SPLIT_FILE_TEMPLATE.format, split_names.values())
            for name in (*split_files, *render_task_files(split_names)):
                (output_directory / name).unlink(missing_ok=True)
    for name, content in contents_by_path.items():
        (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(output_directory / name, content)
