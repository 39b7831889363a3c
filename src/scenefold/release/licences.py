"""Convert a licence, given as an SPDX id or a URL, to the fields that each consumer accepts."""

# The SPDX ids whose lower-case form is listed on Hugging Face's “Licenses” page.
_SPDX_IDS_ON_HUGGING_FACE = """AFL-3.0 AGPL-3.0 Apache-2.0 Artistic-2.0 BSD-2-Clause BSD-3-Clause
BSD-3-Clause-Clear BSL-1.0 CC-BY-2.0 CC-BY-2.5 CC-BY-3.0 CC-BY-4.0 CC-BY-NC-2.0 CC-BY-NC-3.0
CC-BY-NC-4.0 CC-BY-NC-ND-3.0 CC-BY-NC-ND-4.0 CC-BY-NC-SA-2.0 CC-BY-NC-SA-3.0 CC-BY-NC-SA-4.0
CC-BY-ND-4.0 CC-BY-SA-3.0 CC-BY-SA-4.0 CC0-1.0 CDLA-Permissive-1.0 CDLA-Permissive-2.0
CDLA-Sharing-1.0 ECL-2.0 EPL-1.0 EPL-2.0 etalab-2.0 EUPL-1.1 GPL-2.0 GPL-3.0 ISC LGPL-2.1 LGPL-3.0
LPPL-1.3c MIT MPL-2.0 MS-PL NCSA OFL-1.1 OSL-3.0 PostgreSQL Unlicense WTFPL Zlib""".split()  # noqa: SIM905

HUGGING_FACE_IDS = {
    **{spdx: spdx.lower() for spdx in _SPDX_IDS_ON_HUGGING_FACE},
    **{
        f"{gnu}-{versions}": gnu.lower()
        for gnu in ("AGPL-3.0", "GPL-2.0", "GPL-3.0", "LGPL-2.1", "LGPL-3.0")
        for versions in ("only", "or-later")
    },
    "C-UDA-1.0": "c-uda",
    "LGPLLR": "lgpl-lr",
    "ODC-By-1.0": "odc-by",
    "ODbL-1.0": "odbl",
    "PDDL-1.0": "pddl",
}

# CFF 1.2.0 accepts the SPDX list of May 2021, which lacks only one of the ids above.
_CFF_IDS = HUGGING_FACE_IDS.keys() - {"CDLA-Permissive-2.0"}


def get_licence_url(licence: str) -> str:
    """Return `licence` if it is a URL, else the URL of its SPDX page."""
    return licence if _is_url(licence) else f"https://spdx.org/licenses/{licence}.html"


def format_licence_link(licence: str | None) -> str:
    """Return a Markdown link to `licence`, or "not specified" if it is None."""
    if licence is None:
        return "not specified"
    return f"<{licence}>" if _is_url(licence) else f"[{licence}]({get_licence_url(licence)})"


def get_hugging_face_fields(licence: str | None) -> dict[str, str]:
    """Return the dataset card's front matter fields for `licence`.

    The Hub rejects a card with an id that it does not list, so such a licence becomes "other".
    """
    if licence is None:
        return {}
    if licence in HUGGING_FACE_IDS:
        return {"license": HUGGING_FACE_IDS[licence]}
    name = "custom" if _is_url(licence) else licence.lower()
    return {"license": "other", "license_name": name, "license_link": get_licence_url(licence)}


def get_cff_fields(licence: str | None) -> dict[str, str]:
    """Return the `CITATION.cff` field for `licence`: its id if CFF lists it, else its URL."""
    if licence is None:
        return {}
    return (
        {"license": licence} if licence in _CFF_IDS else {"license-url": get_licence_url(licence)}
    )


def _is_url(licence: str) -> bool:
    return "://" in licence
