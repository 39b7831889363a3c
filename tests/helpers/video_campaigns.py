"""Publish a small release with three splits, whose videos are generated files."""

import ffmpeg

from campaigns import HEADER, Campaign, write_csv

SPLIT_BY_VIDEO = {"ntsc.v2": "train", "可変": "val", "empty": "test", "missing": "train"}
LABEL_ROWS = [
    "ntsc.v2,0,4,d1,hold,cup",
    "ntsc.v2,0,0,d2,nod,",
    "ntsc.v2,1,2,d2,touch,d1",
    "ntsc.v2,2.02,2.02,d1,sneeze,",
    "ntsc.v2,4,4,d1,leave,",
    "可変,1,3,d1,持つ,コップ",
    "可変,3.4,3.4,d1,nod,",
    "empty,,,,nothing happens,",
    "missing,0,1,d1,hold cup,",
]
EXPECTED_SUPPORTS = {
    ("ntsc.v2", "d1", "hold cup"): [1, 120],
    ("ntsc.v2", "d2", "nod"): [1, 1],
    ("ntsc.v2", "d2", "touch d1"): [31, 60],
    ("ntsc.v2", "d1", "sneeze"): [62, 62],
    ("ntsc.v2", "d1", "leave"): [120, 120],
    ("可変", "d1", "持つ コップ"): [11, 22],
    ("可変", "d1", "nod"): [24, 24],
}
"""The first and last frame of each label, counted from 1. At 29.97 fps, frame 31 is at 1.001 s."""


def create_video_campaign(root):
    """Build a workspace in `root`, and return it. `root/footage` has all its videos but `missing`.

    Each lasts 4 s. `可変` has 10 frames a second until 2 s, then 2; the others have 29.97.
    `ntsc.v2` has a second annotator, who gave only its first label.
    """
    campaign = Campaign.create(root)
    catalog_rows = [(video_id, 4, split) for video_id, split in SPLIT_BY_VIDEO.items()]
    write_csv(root / "catalog.csv", [("id", "length", "split"), *catalog_rows])
    campaign.submit("ann/all.csv", *LABEL_ROWS, header=("video_id", *HEADER))
    campaign.submit("bob/all.csv", LABEL_ROWS[0], header=("video_id", *HEADER))
    campaign.build()

    (root / "footage").mkdir()
    constant_rate = ffmpeg.input("testsrc=duration=4:size=32x32:rate=30000/1001", f="lavfi")
    variable_rate = ffmpeg.input("testsrc=duration=4:size=32x32:rate=10", f="lavfi").filter(
        "select", "lt(n,20)+not(mod(n,5))"
    )
    sources = {"ntsc.v2": constant_rate, "可変": variable_rate, "empty": constant_rate}
    for video_id, source in sources.items():
        path = root / f"footage/{video_id}.mp4"
        source.output(str(path), pix_fmt="yuv420p", fps_mode="passthrough").run(quiet=True)
    return campaign
