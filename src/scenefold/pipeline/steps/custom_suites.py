"""The step that evaluates the table-level expectations of custom suites."""

from typing import Annotated

import pyarrow as pa

from scenefold.pipeline import resources
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.step import Outputs, step
from scenefold.pipeline.tables import Table


@step(Phase.COLLECT, outputs=[Table.TABLE_RULE_FINDINGS])
def validate_table_rules(
    rows: Annotated[pa.Table, Table.TABLE_RULE_ROWS],
    custom_rules: resources.CustomRules,
    validator: resources.RuleValidator,
) -> Outputs:
    """Evaluate the table-level custom rules on the valid rows of all shards together."""
    rules = [rule for rule in custom_rules if rule.is_table_level]
    return {Table.TABLE_RULE_FINDINGS: validator.run_table_rules(rules, rows)}
