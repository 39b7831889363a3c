"""The steps of a build. Each function decorated with `@step` in this package is one."""

import pkgutil
from importlib import import_module

from scenefold.pipeline.step import Step, StepGraph

STEP_GRAPH = StepGraph(
    member
    for module in pkgutil.iter_modules(__path__)
    for member in vars(import_module(f"{__name__}.{module.name}")).values()
    if isinstance(member, Step)
)
