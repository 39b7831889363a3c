"""Read the JSON files in which a workspace stores its state."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from scenefold.core.errors import ScenefoldError

Model = TypeVar("Model", bound=BaseModel)


def read_json_file(path: Path, model: type[Model], corrupt_error: ScenefoldError) -> Model | None:
    """Parse `path` as `model`, or return None if it does not exist.

    Raises `corrupt_error` if the file is not UTF-8 or does not conform to `model`.
    """
    try:
        return model.model_validate_json(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return None
    except (ValidationError, UnicodeError) as error:
        raise corrupt_error from error
