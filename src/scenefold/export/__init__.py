"""Export a release in the formats of other tools."""

_LABEL_OPTIONS = ("split", "consensus")

OPTIONS_BY_FORMAT: dict[str, tuple[str, ...]] = {
    "webvtt": _LABEL_OPTIONS,
    "elan": _LABEL_OPTIONS,
    "csv": _LABEL_OPTIONS,
    "activitynet": (*_LABEL_OPTIONS, "videos"),
    "fiftyone": (*_LABEL_OPTIONS, "videos"),
    "clips": (*_LABEL_OPTIONS, "videos", "per", "crf", "preset", "workers"),
    "frames": (*_LABEL_OPTIONS, "videos", "fps"),
    "tptp": (),
    "nltk": (),
    "great-expectations": (),
}
"""Every format of `scenefold export`, with the options that it takes besides those of all."""
