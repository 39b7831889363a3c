"""Render `croissant.json`: MLCommons Croissant 1.0 metadata, with the Responsible AI fields."""

import json
from collections.abc import Mapping, Sequence

from scenefold.core.schemas import TableSchema, get_group_schemas
from scenefold.core.settings.release import Author
from scenefold.core.split_names import SPLIT_ROLES
from scenefold.release import method
from scenefold.release.citation import drop_empty_fields, format_citation
from scenefold.release.licences import get_licence_url
from scenefold.release.manifest import Manifest
from scenefold.release.split_files import (
    build_file_suffixes,
    format_split_file_name,
    needs_split_files,
)

_FieldsByName = dict[str, dict[str, object]]

_CROISSANT_TERMS = """citeAs column extract field fileObject fileProperty fileSet format includes
isLiveDataset jsonPath key md5 parentField path recordSet references regex repeated replace
samplingRate separator source subField transform equivalentProperty""".split()  # noqa: SIM905

_JSON_LD_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in _CROISSANT_TERMS},
}
_DATA_TYPES = {
    "string": "sc:Text",
    "bool": "sc:Boolean",
    "int32": "sc:Integer",
    "int64": "sc:Integer",
    "float64": "sc:Float",
}
_SPLIT_TYPES = {
    "training": "cr:TrainingSplit",
    "validation": "cr:ValidationSplit",
    "testing": "cr:TestSplit",
}
_PARQUET_MEDIA_TYPE = "application/x-parquet"


def render_croissant_file(manifest: Manifest) -> str:
    """Return the content of `croissant.json` for `manifest`."""
    about, schemas = manifest.about, get_group_schemas("release").values()
    # mlcroissant cannot read a record set without records.
    non_empty_schemas = [schema for schema in schemas if manifest.tables[schema.name].rows]
    split_schemas = [s for s in non_empty_schemas if needs_split_files(s, len(manifest.splits))]
    fields = {
        "@context": _JSON_LD_CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": method.get_title(manifest),
        "description": about.description or method.CONTENT,
        "version": manifest.version,
        "datePublished": manifest.date.isoformat(),
        "creator": [_build_creator(author) for author in about.authors],
        "license": about.license and get_licence_url(about.license),
        "url": about.url,
        "sameAs": about.doi and f"https://doi.org/{about.doi}",
        "citeAs": format_citation(manifest),
        "inLanguage": about.languages,
        "rai:dataCollection": about.collection,
        "rai:dataCollectionMissingData": method.describe_row_counts(manifest),
        "rai:dataAnnotationProtocol": method.ANNOTATION,
        "rai:dataAnnotationAnalysis": [
            method.CONSENSUS,
            *(
                f"{name}: {value}."
                for name, value in method.format_reliability_metrics(manifest).items()
            ),
        ],
        "rai:dataPreprocessingProtocol": [method.CLEANING, method.VOCABULARY, method.MERGING],
        "rai:dataUseCases": method.USES,
        "rai:dataLimitations": list(
            filter(None, [about.limits, *method.list_limitations(manifest)])
        ),
        "rai:personalSensitiveInformation": method.PRIVACY,
        "rai:dataReleaseMaintenancePlan": method.VERSIONING,
        "distribution": [
            *(_build_file_object(s.file_name, manifest.files[s.file_name]) for s in schemas),
            *map(_build_file_set, split_schemas),
        ],
        "recordSet": [
            *map(_build_whole_record_set, non_empty_schemas),
            *map(_build_record_set_by_split, split_schemas),
            _build_split_definitions(manifest),
        ],
    }
    text = json.dumps(drop_empty_fields(fields), ensure_ascii=False, indent=2)
    return text.replace("<", r"\u003c") + "\n"  # Web pages embed JSON-LD in a <script> element.


def _build_creator(author: str | Author) -> dict[str, object]:
    orcid = author.orcid if isinstance(author, Author) else None
    url = orcid and f"https://orcid.org/{orcid}"
    return drop_empty_fields({"@type": "sc:Person", "name": str(author), "url": url})


def _build_file_object(name: str, sha256: str) -> dict[str, str]:
    return {
        "@type": "cr:FileObject",
        "@id": name,
        "name": name,
        "contentUrl": name,
        "encodingFormat": _PARQUET_MEDIA_TYPE,
        "sha256": sha256,
    }


def _build_file_set(schema: TableSchema) -> dict[str, str]:
    """Return the file set of the split files of `schema`."""
    return {
        "@type": "cr:FileSet",
        "@id": f"{schema.name}_split_files",
        "name": f"{schema.name}_split_files",
        "includes": format_split_file_name(schema.name, "*"),
        "encodingFormat": _PARQUET_MEDIA_TYPE,
    }


def _build_whole_record_set(schema: TableSchema) -> dict[str, object]:
    """Return the record set that reads the whole-table file of `schema`."""
    fields = _build_column_fields(schema, {"fileObject": {"@id": schema.file_name}})
    if "split" in fields:
        fields["split"]["references"] = {"field": {"@id": "splits/name"}}
    return _build_record_set(schema.name, schema.description, schema.key, fields)


def _build_record_set_by_split(schema: TableSchema) -> dict[str, object]:
    """Return the record set that reads the split files of `schema`, and can be filtered by split.

    mlcroissant filters only by a field that a regular expression extracts from the file's path.
    """
    source = {"fileSet": {"@id": _build_file_set(schema)["@id"]}}
    fields = _build_column_fields(schema, source)
    fields["split"] = {
        "description": "The video's split, as it is written in file names.",
        "dataType": "sc:Text",
        "source": source
        | {
            "extract": {"fileProperty": "fullpath"},
            "transform": {"regex": format_split_file_name(schema.name, "(.+)")},
        },
        "references": {"field": {"@id": "splits/file_suffix"}},
    }
    description = f"The records of `{schema.name}`, by split."
    return _build_record_set(f"{schema.name}_by_split", description, schema.key, fields)


def _build_split_definitions(manifest: Manifest) -> dict[str, object]:
    """Return the `cr:Split` record set, which has one inline record per split."""
    fields: _FieldsByName = {
        "name": {"description": "The value of `videos/split`.", "dataType": "sc:Text"},
        "file_suffix": {"description": "The split's name in file names.", "dataType": "sc:Text"},
        "url": {"description": "The Croissant split that the name denotes.", "dataType": "sc:URL"},
    }
    records = [
        {
            "splits/name": split,
            "splits/file_suffix": suffix,
            "splits/url": _SPLIT_TYPES[SPLIT_ROLES[split]] if split in SPLIT_ROLES else "cr:Split",
        }
        for split, suffix in build_file_suffixes(manifest.splits).items()
    ]
    record_set = _build_record_set("splits", "The dataset's splits.", ["name"], fields)
    return record_set | {"dataType": "cr:Split", "data": records}


def _build_column_fields(schema: TableSchema, source: Mapping[str, object]) -> _FieldsByName:
    """Return a field for each column of `schema`, which is read from `source`.

    Foreign keys are omitted: mlcroissant turns each into a join, and fails to read some of them.
    """
    return {
        name: {
            "description": column.description + (f" Unit: {column.unit}." if column.unit else ""),
            "dataType": _DATA_TYPES[column.type],
            "source": {**source, "extract": {"column": name}},
        }
        for name, column in schema.columns.items()
    }


def _build_record_set(
    name: str, description: str, key: Sequence[str], fields: _FieldsByName
) -> dict[str, object]:
    return drop_empty_fields(
        {
            "@type": "cr:RecordSet",
            "@id": name,
            "name": name,
            "description": description,
            "key": [{"@id": f"{name}/{field_name}"} for field_name in key],
            "field": [
                {"@type": "cr:Field", "@id": f"{name}/{field_name}", "name": field_name, **field}
                for field_name, field in fields.items()
            ],
        }
    )
