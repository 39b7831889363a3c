"""Score merged labels against held-out annotators, on two public datasets."""

from benchmarks.five_annotators import compute_mean_ious
from benchmarks.measurement import get_data_directory, print_result
from benchmarks.seven_observers import compute_mean_f1s


def main(row_count: int) -> None:
    """Print the scores on both datasets. `row_count` is ignored."""
    for method, iou in compute_mean_ious(
        get_data_directory() / "five-annotators/spans.csv"
    ).items():
        print_result(f"five annotators, mean IoU: {method}", f"{iou:.3f}")
    for label_set, f1 in compute_mean_f1s(get_data_directory() / "seven-observers").items():
        print_result(f"seven observers, F1: {label_set}", f"{f1:.3f}")
