"""Cut clips as a researcher's script would: one ffmpeg call per label, seeking in the input.

Usage: `python -m benchmarks.peers.clip_loop LABELS VIDEOS OUT CRF PRESET`
"""

import sys
from pathlib import Path

import ffmpeg
import pyarrow.parquet as pq


def main(
    labels_path: str, video_directory: str, output_directory: str, crf: str, preset: str
) -> None:
    """Write `<label_id>.mp4` for each label. An instant gets one frame."""
    Path(output_directory).mkdir()
    for label in pq.read_table(labels_path).to_pylist():
        duration = label["end_time"] - label["start_time"]
        source = ffmpeg.input(f"{video_directory}/{label['video_id']}.mp4", ss=label["start_time"])
        source.output(
            f"{output_directory}/{label['label_id']}.mp4",
            vcodec="libx264",
            acodec="aac",
            fps_mode="passthrough",  # The default may duplicate the first frame after a seek.
            crf=crf,
            preset=preset,
            **({"t": duration} if duration else {"vframes": 1}),
        ).run(quiet=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
