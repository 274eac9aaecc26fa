"""What an analyst sends to ask for a mean vector, and every reason to refuse it."""

from typing import Annotated, Literal

import numpy as np
from pydantic import ConfigDict, Field

from veilstat_app.means.jobs import AutoJob, MeansJob, NamedJob, Selection
from veilstat_app.releases.job import Facts, ReleaseRequest
from veilstat_app.sql.expressions import parse_condition
from veilstat_core.data.schema import MAX_COLUMNS, ColumnName
from veilstat_core.data.table import MAX_ROWS
from veilstat_core.errors import Invalid
from veilstat_core.means.choice import METHODS
from veilstat_core.means.embedding import by_facets, by_vertices
from veilstat_core.means.estimator import Estimator
from veilstat_core.means.matching import CONFIDENCE
from veilstat_core.means.rotation import Rotation
from veilstat_core.model import Model

MAX_BODY_COLUMNS, MAX_BODY_VECTORS = 32, 512
MAX_ROTATED_COLUMNS = 512
MAX_WORK = 5e11
"""Operations on rows for one request: some minutes of one core."""
LONG_WORK = 5e8

Method = Literal[
    "auto", "ball", "coordinate", "hadamard", "kashin", "rotation", "rings", "sparse_rings", "polytope", "ellipsoid"
]
BodyVector = Annotated[list[Annotated[float, Field(ge=-1e15, le=1e15)]], Field(max_length=MAX_BODY_COLUMNS)]
BodyVectors = Annotated[list[BodyVector], Field(min_length=1, max_length=MAX_BODY_VECTORS)]


class Body(Model):
    """A polytope that is symmetric about the origin. It is the unit ball of the norm in which error is measured."""

    facets: BodyVectors | None = None
    """For `polytope`: the body is all w with |a . w| <= 1 for each of these vectors a."""
    vertices: BodyVectors | None = None
    """For `ellipsoid`: the body is the hull of these points and their negatives."""


class MeansRequest(ReleaseRequest):
    """The mean of the rows that satisfy `where` and have no NULL in `columns`."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"columns": ["age", "hours_per_week"], "epsilon": 0.1}]})

    columns: list[ColumnName] = Field(min_length=1, max_length=MAX_COLUMNS)
    """Numbers, bools as 0 or 1, or dates as days since 1970."""
    norm: Annotated[float, Field(ge=1, le=1e6)] | Literal["inf"] = 2
    """The q of the l_q norm in which rows are clipped and error is measured."""
    radius: float | None = Field(None, ge=1e-30, le=1e30)
    """Rows are clipped to this distance from the origin. Without it, only to the declared bounds."""
    method: Method = "auto"
    """`auto` is the most accurate. The others are for comparison with their theorems."""
    body: Body | None = None
    """For `polytope` and `ellipsoid`, in place of `norm`."""
    boost: bool = False
    """For `rotation`: take the median of several runs."""
    where: str | None = Field(None, max_length=20_000)
    """A SQL condition."""
    min_rows: int | None = Field(None, ge=1, le=MAX_ROWS)
    """How many rows you assume are left by `where` and NULLs. With those, `accuracy` and an expected error need it."""

    def plan(self, facts: Facts) -> MeansJob:
        selection = self._selection(facts)
        if self.accuracy is not None and selection.assumed_rows is None:
            raise Invalid("The error depends on how many rows `where` and NULLs leave. State that in `min_rows`.")
        if self.boost and self.method != "rotation":
            raise Invalid('`boost` needs "method": "rotation".')
        if (self.body is None) == (self.method in ("polytope", "ellipsoid")):
            raise Invalid(
                'Give {"facets": ...} as `body` with "polytope", {"vertices": ...} with "ellipsoid", or none.'
            )
        job: MeansJob
        if self.method == "auto":
            job = AutoJob(selection, self.accuracy)
        else:
            job = NamedJob(selection, self.method, self._estimator(), self.accuracy)
        work = job.work * facts.population.people * facts.population.max_rows
        if work > MAX_WORK:
            raise Invalid(f'Method "{self.method}" takes too long on a table this large. Use "ball", or fewer columns.')
        job.long = work > LONG_WORK and self.mechanism != "pmw"
        return job

    def _selection(self, facts: Facts) -> Selection:
        columns = {name: facts.schema.column(name) for name in self.columns}
        if len(columns) < len(self.columns):
            raise Invalid("Name each column once.")
        for name, column in columns.items():
            if column.type == "category":
                raise Invalid(f"{name!r} is a category, and has no mean. For its shares, GROUP BY it at /queries.")
        where = None if self.where is None else parse_condition(self.where, facts.schema)
        filtered = where is not None or any(column.nullable for column in columns.values())
        rows = self.min_rows or (None if filtered else facts.population.people)
        return Selection(columns, where, float(self.norm), self.radius, rows)

    def _estimator(self) -> Estimator:
        size, norm = len(self.columns), float(self.norm)
        if self.body is not None:
            return self._for_body(self.body)
        method = METHODS[self.method]
        if not method.serves(norm):
            fitting = next(name for name, other in METHODS.items() if other.serves(norm))
            raise Invalid(
                f'Method "{self.method}" needs a norm {method.norms}. For {norm:g}, use "{fitting}" or "auto".'
            )
        if method is not Rotation:
            return method(size, norm, confidence=CONFIDENCE)
        if size > MAX_ROTATED_COLUMNS:
            raise Invalid(f'Method "rotation" takes at most {MAX_ROTATED_COLUMNS} columns. Use "kashin".')
        return Rotation(size, norm, self.boost, confidence=CONFIDENCE)

    def _for_body(self, body: Body) -> Estimator:
        by_faces = self.method == "polytope"
        vectors, other = (body.facets, body.vertices) if by_faces else (body.vertices, body.facets)
        if vectors is None or other is not None:
            raise Invalid(
                'Give the body either by "facets", with method "polytope", or by "vertices", with "ellipsoid".'
            )
        if self.norm != 2:
            raise Invalid("A body is its own norm: leave out `norm`.")
        if any(len(vector) != len(self.columns) for vector in vectors):
            raise Invalid(f"Each vector of the body needs one number for each column, at most {MAX_BODY_COLUMNS}.")
        return (by_facets if by_faces else by_vertices)(np.array(vectors), CONFIDENCE)
