"""Extract video ids from media paths, URLs and the names of submitted files."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath
from urllib.parse import unquote

AUDIO_SUFFIXES = (".wav", ".mp3", ".m4a", ".ogg", ".flac")

COPY_MARKER = re.compile(
    r"(?i)^(copy of|kopie von|copie de|copia de) "
    r"|( ?\(\d+\)|( - |[ _-])(copy|kopie|copie|copia)( ?\d+)?|( - |の)コピー ?\d*)$"
)
"""What a file manager or a browser adds to the name of a second copy."""
REVISION_MARKER = re.compile(
    r"(?i)(?<=[^ _.-])([ _.-]+\(?((v|ver|version)[ _.]?\d+(\.\d+)?|(final|rev|revised|corrected"
    r"|fixed|edited|updated|latest|new|old|backup|bak)[ _]?\d*)\)?|[ _.-]*\(?(修正|最終)版?\)?)$"
)
"""What an annotator adds to the name of a corrected file or sheet."""
_MAX_AFFIX_COUNT = 8
_UPLOAD_SUFFIX = re.compile(r"_[A-Za-z0-9]{7}$")


def strip_affixes(name: str, affixes: Sequence[re.Pattern[str]]) -> list[str]:
    """Return `name` and each shorter name that results from removing `affixes` one at a time."""
    names = [name]
    for _ in range(_MAX_AFFIX_COUNT):
        stripped_names = (affix.sub("", names[-1], 1) for affix in affixes)
        if not (shorter := next((text for text in stripped_names if text != names[-1]), None)):
            break
        names.append(shorter)
    return names


def strip_upload_suffix(name: str) -> str:
    """Remove the random suffix that Django adds to an upload whose `name` is already in use."""
    return _UPLOAD_SUFFIX.sub("", name)


def get_media_file_name(url: str) -> str:
    """Return the file name in `url`, which may be a path or Label Studio's `…/?d=dir/V1.mp4`."""
    path = url.partition("?d=")[2] or url.partition("?")[0]
    return PurePosixPath(unquote(path).replace("\\", "/")).name


@lru_cache(1 << 10)
def get_path_stem(path: str) -> str:
    """Return the stem of a POSIX or Windows `path`. Unlike in a URL, `%` and `?` are literal."""
    return PurePosixPath(path.strip().replace("\\", "/")).stem


def is_audio_file(name: str, mime_type: str = "") -> bool:
    """Return whether `mime_type` or the suffix of `name` indicates audio.

    ELAN gives unrecognised videos the type `unknown`, so callers find videos by excluding audio.
    """
    return mime_type.startswith("audio") or name.lower().endswith(AUDIO_SUFFIXES)
