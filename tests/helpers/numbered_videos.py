"""Write videos whose frames show their own index as a bar code, and read the indices back."""

import json
import math
import subprocess
from fractions import Fraction

import numpy as np

from campaigns import find_program

BIT_COUNT = 12
BAR_WIDTH = 8
WIDTH, HEIGHT = BIT_COUNT * BAR_WIDTH, 32


def run_ffmpeg(*arguments, stdin=b""):
    """Run ffmpeg with `arguments`, and return its stdout."""
    command = [find_program("ffmpeg"), "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout


def write_numbered_video(path, frame_count, *options, rate="30000/1001"):
    """Encode `frame_count` numbered frames at `rate` to `path`, with more ffmpeg `options`."""
    bits = np.arange(frame_count)[:, None] >> np.arange(BIT_COUNT) & 1
    frames = (bits * 255).astype(np.uint8).repeat(BAR_WIDTH, axis=1)[:, None].repeat(HEIGHT, axis=1)
    source = ["-f", "rawvideo", "-pix_fmt", "gray", "-s", f"{WIDTH}x{HEIGHT}", "-r", rate]
    path.parent.mkdir(parents=True, exist_ok=True)
    run_ffmpeg(*source, "-i", "pipe:", *options, f"file:{path}", stdin=frames.tobytes())
    return path


def read_frame_numbers(paths):
    """Decode all `paths` in one process, and return the numbers on the frames of each."""
    inputs = [argument for path in paths for argument in ("-i", f"file:{path}")]
    # One pixel per bar. Adding 128 to all but the first frame of a file marks where files start.
    filters = [
        f"[{index}:v]scale={BIT_COUNT}:1:flags=area,format=gray,setsar=1,"
        f"geq=lum='if(lt(N,1),p(X,Y)*0.25,p(X,Y)*0.25+128)':i=n[v{index}]"
        for index in range(len(paths))
    ]
    labels = "".join(f"[v{index}]" for index in range(len(paths)))
    graph = ";".join([*filters, f"{labels}concat=n={len(paths)},settb=1,setpts=N"])
    output = ["-fps_mode", "passthrough", "-f", "rawvideo", "-pix_fmt", "gray", "pipe:"]
    pixels = np.frombuffer(run_ffmpeg(*inputs, "-filter_complex", graph, *output), np.uint8)
    pixels = pixels.reshape(-1, BIT_COUNT)
    numbers = (pixels % 128 > 32) @ (1 << np.arange(BIT_COUNT))
    return [part.tolist() for part in np.split(numbers, np.flatnonzero(pixels[:, 0] < 128)[1:])]


def probe_entries(path, entries, *options):
    """Return the parsed output of `ffprobe -show_entries entries` for `path`."""
    command = [find_program("ffprobe"), "-v", "error", "-of", "json", "-show_entries", entries]
    return json.loads(subprocess.check_output([*command, *options, f"file:{path}"]))


def probe_frame_times(path):
    """Return the exact time in seconds at which ffprobe decodes each frame of `path`."""
    entries = "frame=best_effort_timestamp:stream=time_base"
    probe = probe_entries(path, entries, "-select_streams", "v")
    time_base = Fraction(probe["streams"][0]["time_base"])
    return [frame["best_effort_timestamp"] * time_base for frame in probe["frames"]]


def select_frames(frame_times, start_time, end_time):
    """Return the indices of the frames of a span, by a literal reading of docs/training.md."""
    start, end = Fraction(str(start_time)), Fraction(str(end_time))
    rounded_times = [Fraction(math.ceil(time * 1000), 1000) for time in frame_times]
    distances = [abs(time - (start + end) / 2) for time in frame_times]
    inside = [index for index, time in enumerate(rounded_times) if start <= time < end]
    return inside or [distances.index(min(distances))]
