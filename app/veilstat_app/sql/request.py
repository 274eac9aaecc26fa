"""A request for statistics in SQL, and its job."""

from typing import Annotated

from pydantic import ConfigDict, Discriminator, Field, Tag

from veilstat_app.releases.job import Facts, Job, ReleaseRequest, Result
from veilstat_app.sql.outputs import is_noisy
from veilstat_app.sql.results import result_of
from veilstat_app.sql.select import Select, parse_select
from veilstat_app.sql.syntax import MAX_LENGTH
from veilstat_core.data.expressions import Expression
from veilstat_core.errors import Invalid
from veilstat_core.oracles.protocol import Oracle, Population

MAX_BATCH = 50
MAX_BATCH_LENGTH = 50_000
MAX_CELLS = 100_000
MAX_WORK = 20_000
"""Operations on each row, over all of a request's scans."""
MAX_RESULT_WORK = 1_000_000
MAX_CHARACTERS = 20_000_000
"""Of names and labels, which every row of the answer repeats."""
BRIEF_LENGTH = 1_000
OPERATIONS_IN_A_DRAW = 20_000

Sql = Annotated[str, Field(min_length=1, max_length=MAX_LENGTH)]


class QueryRequest(ReleaseRequest):
    """Counts, sums, means, variances, correlations and quantiles, by group, each with a 95% interval."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"sql": "SELECT sex, COUNT(*) AS n, AVG(age) AS age FROM adult GROUP BY sex", "epsilon": 0.1},
                {"sql": ["SELECT COUNT(*) AS n FROM adult", "SELECT MEDIAN(age) AS age FROM adult"], "epsilon": 0.2},
            ]
        }
    )

    sql: Annotated[
        Annotated[Sql, Tag("text")] | Annotated[list[Sql], Field(min_length=1, max_length=MAX_BATCH), Tag("batch")],
        Discriminator(lambda sql: "batch" if isinstance(sql, list) else "text"),
    ]
    """One SELECT, or a batch of them that is quoted and bought as one."""
    find_clip: bool = False
    """Spend a fifth of the price on finding where the values lie, and clip sums, means and variances to that."""
    min_rows: Annotated[int, Field(ge=1, le=2**31, strict=True)] | None = None
    """Your assumption of the fewest rows behind any mean or variance. It serves `accuracy` and quotes only."""

    @property
    def brief(self) -> bool:
        plain = self.mechanism == "central" and self.accuracy is None and not (self.quote or self.dummy)
        return plain and isinstance(self.sql, str) and len(self.sql) <= BRIEF_LENGTH

    def plan(self, facts: Facts) -> Job:
        texts = [self.sql] if isinstance(self.sql, str) else self.sql
        if sum(map(len, texts)) > MAX_BATCH_LENGTH:
            raise Invalid(f"A batch may be at most {MAX_BATCH_LENGTH:,} characters long in all. Split it.")
        selects, limits = [], _Limits()
        for number, text in enumerate(texts, 1):
            try:
                selects.append(parse_select(text, facts.name, facts.schema, self.find_clip))
            except Invalid as error:
                raise error if isinstance(self.sql, str) else Invalid(f"Query {number}. {error}") from None
            limits.admit(selects[-1])
        return QueryJob(selects, self)


class _Limits:
    """Adds up what a request's queries take."""

    def __init__(self) -> None:
        self._cells = self._work = self._result_work = self._characters = 0

    def admit(self, select: Select) -> None:
        summary = select.summary
        self._cells += summary.cells
        self._work += summary.work
        shown = [*select.outputs.values(), *(ordering.by for ordering in select.order)]
        self._result_work += summary.grouping.count * sum(max(output.steps, 1) for output in shown)
        if self._cells > MAX_CELLS or self._result_work > MAX_RESULT_WORK:
            raise Invalid("The request has too many groups for its aggregates and columns. Use fewer of either.")
        width = sum(len(name) + max(map(len, output.labels), default=0) for name, output in select.outputs.items())
        self._characters += summary.grouping.count * width
        if self._characters > MAX_CHARACTERS:
            raise Invalid("The answer would be too long. Use fewer groups, or shorter names and texts.")
        if self._work > MAX_WORK:
            raise Invalid(f"The request takes over {MAX_WORK:,} operations on each row. Split it, or simplify it.")


class QueryJob(Job):
    """A batch splits the price by the number of aggregates in each query."""

    def __init__(self, selects: list[Select], request: QueryRequest) -> None:
        self._request = request
        statistics = sum(len(select.aggregates) for select in selects)
        self._shares = [(select, len(select.aggregates) / statistics) for select in selects]
        self.columns = frozenset().union(*(select.summary.columns for select in selects))

    def run(self, oracle: Oracle) -> Result:
        results = [result_of(select, select.summary.ask(oracle, share)) for select, share in self._shares]
        return results[0] if isinstance(self._request.sql, str) else {"results": results}

    def operations(self, population: Population) -> float:
        rows, summaries = population.people * population.max_rows, [select.summary for select, _ in self._shares]
        return sum(summary.work * rows + summary.cells * OPERATIONS_IN_A_DRAW for summary in summaries)

    def expected_error(self, oracle: Oracle) -> float | None:
        """The widest of the half-widths of the columns that are shown."""
        widest = 0.0
        for select, share in self._shares:
            promises = select.summary.promises(oracle, share, self._request.min_rows)
            by_slot: dict[Expression, float | None] = dict(zip(select.aggregates, promises, strict=True))
            for name, output in select.outputs.items():
                if (promise := by_slot.get(output)) is not None:
                    widest = max(widest, promise)
                elif is_noisy(output):
                    if self._request.accuracy is None:
                        return None
                    raise Invalid(
                        f"Public facts do not bound the error of {name[:100]!r}. For a mean, variance or covariance, "
                        "state min_rows, the fewest rows that you expect in a group. For a quantile, a correlation "
                        "or an expression over aggregates, give epsilon or rho in place of accuracy."
                    )
        return widest
