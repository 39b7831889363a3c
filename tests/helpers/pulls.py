"""Run `scenefold pull`, and write and read directory trees."""


def run_pull(campaign, *options, exit_code=0):
    """Pull, check the exit code, and return the output with normalized whitespace."""
    result = campaign.run("pull", *options)
    assert result.exit_code == exit_code, result.output
    return " ".join(result.output.split())


def write_tree(directory, files):
    """Write `files`, a map from a path relative to `directory` to its text."""
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(text.encode())


def read_tree(directory):
    """Return the text of each file under `directory`, by relative path."""
    return {
        path.relative_to(directory).as_posix(): path.read_bytes().decode(errors="replace")
        for path in directory.rglob("*")
        if path.is_file()
    }
