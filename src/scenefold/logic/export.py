"""Export each video's scene model for TPTP provers or NLTK, with an index of the symbols used."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations, pairwise, product
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc

from scenefold.core.errors import UsageError
from scenefold.core.files import build_unique_file_stems
from scenefold.logic.extensions import Extension, TupleFormat, VideoModel, iter_video_models
from scenefold.logic.lexicon import Lexicon
from scenefold.release.reader import Release

NAMES_FILE = "names.json"
MAX_NLTK_SCENES = 2_000
MAX_INLINE_DECLARATIONS = 2_000_000
"""The maximum video count times term count for which each video's file declares every term.

Above it, one shared file declares them.
"""

_BUILTIN_SYMBOLS = {"scene", "entity", "before", "nextScene", "id"}
_NLTK_KEYWORDS = {"all", "and", "exist", "exists", "forall", "iff", "implies", "iota", "not", "or"}
_RESERVED_SYMBOLS = {*_BUILTIN_SYMBOLS, *_NLTK_KEYWORDS, "some", "equal"}
_WORD_USED_SYMBOL, _NO_SCENE = "wordUsed", "noScene"  # No term's TPTP symbol has a capital.
_SHARED_FILE_STEM = "all.words"
_NO_NLTK_ENTITIES = "(s1, s1)"
"""NLTK parses `{}` as containing the empty string. A pair makes `entity(x)` false for every x."""


_ExtensionsBySymbol = dict[str, Extension]


class _ModelFormat(NamedTuple):
    """The syntax of one export format."""

    suffix: str
    symbol_pattern: str
    """A regular expression for the terms that can be used as symbols. Other terms are numbered."""
    tuple_format: TupleFormat
    format_video: Callable[[VideoModel, _ExtensionsBySymbol, str | None], Iterable[str]]
    """Returns the lines of a video's file. The last argument is the shared file's name, if any."""
    format_shared_line: Callable[[str], str]
    """Returns the shared file's line that makes a symbol false unless a video's file defines it."""


def write_tptp(release: Release, output_directory: Path) -> None:
    """Write one TPTP axiom file per video of `release` into `output_directory`.

    Append a conjecture to a file to check it with a prover.
    """
    tuple_format = TupleFormat("(S = s{} & X = {})", "(S = s{} & X = {} & Y = {})", " | ")
    _write_models(
        release,
        output_directory,
        _ModelFormat(
            ".p",
            "[a-z]{2,}( [a-z]+)*",
            tuple_format,
            _format_tptp_axioms,
            _format_default_false_axiom,
        ),
    )


def write_nltk(release: Release, output_directory: Path) -> None:
    """Write one file per video of `release` in the format of `nltk.sem.Valuation.fromstring`.

    Raises `UsageError` if a video has more than `MAX_NLTK_SCENES` scenes.
    """
    scenes = release.arrow("scenes", ["video_id", "scene"])
    if oversized_video_ids := scenes["video_id"].filter(
        pc.equal(scenes["scene"], MAX_NLTK_SCENES + 1)
    ):
        raise UsageError(
            f"Video {oversized_video_ids[0]} has over {MAX_NLTK_SCENES:,} scenes, "
            "and the NLTK format lists every pair of scenes. "
            "Use --format tptp or `scenefold query` instead."
        )
    tuple_format = TupleFormat("(s{}, {})", "(s{}, {}, {})", ", ")
    symbol_pattern = r"[^\W\d_]{2,}( [^\W\d_]+)*"
    _write_models(
        release,
        output_directory,
        _ModelFormat(
            ".val", symbol_pattern, tuple_format, _format_nltk_valuation, _format_relation
        ),
    )


def _write_models(release: Release, output_directory: Path, model_format: _ModelFormat) -> None:
    """Write the per-video files, the shared file if one is needed, and `NAMES_FILE`."""

    def write_lines(file_name: str, lines: Iterable[str]) -> None:
        (output_directory / file_name).write_bytes("\n".join([*lines, ""]).encode())

    output_directory.mkdir(parents=True, exist_ok=True)
    video_ids = release.arrow("videos", ["video_id"])["video_id"].to_pylist()
    # Stems that differ only in case get a hash suffix, so none collides with the shared file.
    stems = build_unique_file_stems([*video_ids, _SHARED_FILE_STEM, _SHARED_FILE_STEM.upper()])
    file_names = {video_id: stems[video_id] + model_format.suffix for video_id in video_ids}
    lexicon = Lexicon.from_release(release)
    symbols = _assign_symbols(lexicon.terms, model_format.symbol_pattern)
    shared_file_name = (
        _SHARED_FILE_STEM + model_format.suffix
        if len(file_names) * len(symbols) > MAX_INLINE_DECLARATIONS
        else None
    )
    if shared_file_name:
        write_lines(shared_file_name, map(model_format.format_shared_line, symbols.values()))
    for video in iter_video_models(release, lexicon, model_format.tuple_format):
        extensions = {} if shared_file_name else dict.fromkeys(symbols.values(), Extension())
        extensions |= {symbols[term]: extension for term, extension in video.extensions.items()}
        write_lines(
            file_names[video.id], model_format.format_video(video, extensions, shared_file_name)
        )
    index = {
        "release": release.version,
        "symbols": symbols,
        "files": file_names,
        "shared": shared_file_name,
    }
    write_lines(NAMES_FILE, [json.dumps({"format": 1, **index}, ensure_ascii=False, indent=2)])


def _assign_symbols(terms: Iterable[str], symbol_pattern: str) -> dict[str, str]:
    """Map each of `terms` to a symbol: itself if it matches `symbol_pattern`, or else `wordN`.

    `symbol_pattern` excludes digits, so no term collides with a numbered symbol or a constant.
    """
    return {
        term: term.replace(" ", "_")
        if re.fullmatch(symbol_pattern, term) and term not in _RESERVED_SYMBOLS
        else f"word{number}"
        for number, term in enumerate(terms, 1)
    }


def _list_scene_constants(video: VideoModel) -> list[str]:
    return [f"s{number}" for number in range(1, video.scene_count + 1)]


def _format_tptp_axioms(
    video: VideoModel, extensions: _ExtensionsBySymbol, shared_file_name: str | None
) -> Iterator[str]:
    """Yield the lines of the TPTP file of `video`, defining each symbol in `extensions`."""
    scenes, entities = _list_scene_constants(video), video.entity_names
    yield f"% The scene model of video {json.dumps(video.id)}. {NAMES_FILE} lists the symbols."
    yield _format_definition("scene", "S", [f"S = {scene}" for scene in scenes])
    yield _format_definition("entity", "X", [f"X = {entity}" for entity in entities])
    # Double-quoted TPTP terms are distinct by definition, which avoids pairwise inequalities.
    constants = [*scenes, *entities, _NO_SCENE]
    yield _format_axiom("distinct", " & ".join(f'id({name}) = "{name}"' for name in constants))
    order_atoms = [f"before({earlier},{later})" for earlier, later in pairwise(scenes)]
    yield _format_axiom("order", " & ".join(order_atoms) or "$true")
    yield _format_axiom("transitive", "![S,T,U]: ((before(S,T) & before(T,U)) => before(S,U))")
    yield _format_axiom("strict", "![S,T]: (before(S,T) => (scene(S) & scene(T) & ~before(T,S)))")
    # These functions express `begins` and `ends`. Predicates would make every proof far slower.
    neighbours = [
        f"sceneAfter({earlier}) = {later}" for earlier, later in pairwise([*scenes, _NO_SCENE])
    ]
    neighbours += [
        f"sceneBefore({later}) = {earlier}" for earlier, later in pairwise([_NO_SCENE, *scenes])
    ]
    yield _format_axiom("neighbours", " & ".join(neighbours))
    negated_atoms = []
    for symbol, (pairs, triples, named_entities) in extensions.items():
        disjuncts = [pairs] if pairs else []
        disjuncts += [f"(scene(S) & X = {entity})" for entity in named_entities]
        if disjuncts:
            yield _format_definition(symbol, "S,X", disjuncts)
        else:
            negated_atoms.append(f"~{symbol}(S,X)")
        if triples:
            yield _format_definition(f"{symbol}_3", "S,X,Y", [triples])
        else:
            negated_atoms.append(f"~{symbol}_3(S,X,Y)")
    yield _format_axiom("absent", f"![S,X,Y]: ({' & '.join(negated_atoms) or '$true'})")
    if shared_file_name:
        yield f"include('{shared_file_name}')."
        yield _format_definition(
            _WORD_USED_SYMBOL, "W", [f'W = "{symbol}"' for symbol in extensions]
        )


def _format_default_false_axiom(symbol: str) -> str:
    """Return an axiom that makes `symbol` false unless the video's file marks it as used."""
    false_everywhere = f"![S,X,Y]: (~{symbol}(S,X) & ~{symbol}_3(S,X,Y))"
    return _format_axiom(
        f"unused_{symbol}", f'{_WORD_USED_SYMBOL}("{symbol}") | {false_everywhere}'
    )


def _format_definition(symbol: str, arguments: str, disjuncts: list[str]) -> str:
    """Return an axiom that defines `symbol(arguments)` as the disjunction of `disjuncts`."""
    body = " | ".join(disjuncts) or "$false"
    return _format_axiom(f"all_{symbol}", f"![{arguments}]: ({symbol}({arguments}) <=> ({body}))")


def _format_axiom(name: str, formula: str) -> str:
    return f"fof({name}, axiom, {formula})."


def _format_nltk_valuation(
    video: VideoModel, extensions: _ExtensionsBySymbol, shared_file_name: str | None
) -> Iterator[str]:
    """Yield the lines of the NLTK file of `video`, defining each symbol in `extensions`."""
    scenes = _list_scene_constants(video)
    yield f"# The scene model of video {json.dumps(video.id)}. {NAMES_FILE} lists the symbols."
    if shared_file_name:
        yield (
            f"# Put the text of {shared_file_name} before this, for the words that the video lacks."
        )
    person_ids = [entity for entity, name in video.entity_names.items() if name is None]
    yield from (f"{constant} => {constant}" for constant in scenes + person_ids)
    yield _format_relation("scene", _format_tuples(zip(scenes)))
    yield _format_relation("entity", _format_tuples(zip(video.entity_names)) or _NO_NLTK_ENTITIES)
    yield _format_relation("before", _format_tuples(combinations(scenes, 2)))
    yield _format_relation("nextScene", _format_tuples(pairwise(scenes)))
    for symbol, (pairs, triples, named_entities) in extensions.items():
        yield _format_relation(
            symbol,
            pairs,
            triples,
            _format_tuples(product(scenes, named_entities)) if named_entities else "",
        )


def _format_relation(symbol: str, *tuple_lists: str) -> str:
    """Return the NLTK line that defines `symbol` as the union of the formatted `tuple_lists`."""
    return f"{symbol} => {{{', '.join(filter(None, tuple_lists))}}}"


def _format_tuples(rows: Iterable[Sequence[str]]) -> str:
    joined_rows = "), (".join(map(", ".join, rows))
    return f"({joined_rows})" if joined_rows else ""
