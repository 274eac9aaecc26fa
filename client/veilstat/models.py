"""Models that the service fits and that predict locally. They keep scikit-learn's conventions without needing it."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from veilstat.frames import coefficient_frame
from veilstat.terms import Floats, design, source
from veilstat.transport import Json

Feature = str | list[str]
"""A column, an SQL expression, or a list of them, which stands for their interaction."""
Rows = pd.DataFrame | NDArray[Any]


class Source(Protocol):
    """A dataset, a session or a collection."""

    def ask(self, kind: Any, **request: Any) -> Json: ...


class NotFitted(ValueError, AttributeError):
    """The model has no coefficients to predict with."""


@dataclass(kw_only=True, eq=False, repr=False)
class _Estimator(ABC):
    """Each parameter is a field of the service's request, and None leaves it to the service's default."""

    kind: ClassVar[str]

    where: str | None = None
    method: str | None = None
    scale: bool | None = None
    intercept: bool | None = None
    epsilon: float | None = None
    rho: float | None = None
    accuracy: float | None = None
    min_rows: int | None = None
    people: int | None = None
    """The price on a collection."""
    mechanism: Literal["central", "local"] | None = None
    fresh: bool | None = None
    dummy: bool | None = None

    @property
    @abstractmethod
    def _loss(self) -> str: ...

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self.get_params().items() if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"

    def get_params(self, deep: bool = True) -> Json:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params():
            raise ValueError(f"{type(self).__name__} has no parameter {min(unknown)!r}.")
        vars(self).update(params)
        return self

    def fit(self, rows: Source, y: None = None) -> Self:
        """Pay for a fit on a dataset, a session or a collection. The rows and the target stay with the service."""
        if not hasattr(rows, "ask"):
            raise TypeError("Fit on a dataset, a session or a collection. Only prediction takes local rows.")
        request = self.get_params()
        if request["features"] is not None and not isinstance(request["features"], str):
            request["features"] = list(request["features"])  # a DataFrame's columns, for example
        self.release_ = rows.ask(self.kind, **request)
        self.result_: Json = self.release_["result"]
        if warning := self.result_.get("warning"):
            warnings.warn(warning, stacklevel=2)
        if "terms" in self.result_:
            self._read_coefficients()
        return self

    def summary(self) -> pd.DataFrame:
        """Each coefficient in its column's own units and, for smooth losses, its 95% interval, noise included."""
        self._require("result_")
        return coefficient_frame(self.result_)

    def decision_function(self, rows: Rows) -> Floats:
        """Each row's score, or its score for each class if there are more than two."""
        self._require("coef_")
        frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows, columns=self.feature_names_in_)
        scores: Floats = design(frame, self.result_["terms"]) @ self.coef_.T + self.intercept_
        return scores[:, 0] if scores.shape[1:] == (1,) else scores

    def predict(self, rows: Rows) -> NDArray[Any]:
        scores = self.decision_function(rows)
        if self._classifies:
            return np.take(self.classes_, scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int))
        return np.exp(scores) if self._loss == "poisson" else scores

    @property
    def predict_proba(self) -> Callable[[Rows], Floats]:
        """Each class's probability. As in scikit-learn, a model that has none lacks this attribute."""
        if self._loss not in ("logistic", "multinomial"):
            raise AttributeError("Only logistic and multinomial models have probabilities.")
        return self._probabilities

    def score(self, rows: Rows, y: ArrayLike) -> float:
        """Accuracy for a classifier, and R² for a regression, on rows of your own."""
        predicted, truth = self.predict(rows), np.asarray(y)
        if self._classifies:
            return float(np.mean(predicted == truth))
        return float(1 - np.mean((truth - predicted) ** 2) / np.var(truth))

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this."""
        from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags

        if self._classifies:
            return Tags("classifier", TargetTags(required=False), classifier_tags=ClassifierTags())
        return Tags("regressor", TargetTags(required=False), regressor_tags=RegressorTags())

    @property
    def _classifies(self) -> bool:
        return self._loss in ("logistic", "multinomial", "hinge", "halfspace")

    def _require(self, attribute: str) -> None:
        if not hasattr(self, attribute):
            raise NotFitted("Call fit first. A geometric median or a custom loss has a summary, but cannot predict.")

    def _probabilities(self, rows: Rows) -> Floats:
        scores = self.decision_function(rows)
        scores = np.column_stack([np.zeros_like(scores), scores]) if scores.ndim == 1 else scores
        return np.asarray(np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)))

    def _read_coefficients(self) -> None:
        """scikit-learn's metrics take the classes to be sorted, whatever order the schema has them in."""
        result, terms = self.result_, self.result_["terms"]
        sources = dict.fromkeys(source(factor) for term in terms for factor in term["factors"])
        self.feature_names_in_, self.n_features_in_ = np.array(list(sources), object), len(sources)

        def weights(coefficients: Json, intercept: float) -> list[float]:
            return [*(coefficients[term["name"]] for term in terms), intercept]

        if self._classifies:
            self.classes_ = np.sort(result["classes"])
        if self._loss == "multinomial":
            table = np.array([weights(result["coefficients"][c], result["intercept"][c]) for c in self.classes_])
            table = table[1:] - table[:1] if len(table) == 2 else table
        else:
            table = np.array(weights(result["coefficients"], result["intercept"]))
            if self._classifies:
                table = table[None] * (1 if self.classes_[1] == result["classes"][1] else -1)
        self.coef_: Floats = table[..., :-1]
        self.intercept_: Floats | float = table[:, -1] if self._classifies else float(table[-1])


@dataclass(eq=False, repr=False)
class Model(_Estimator):
    """A model that minimizes a convex loss: `Model("logistic", "owner", ["age", "region"], epsilon=1).fit(dataset)`."""

    kind: ClassVar[str] = "minimizations"

    loss: str | Json
    target: str | None = None
    features: Sequence[Feature] | None = None
    _: KW_ONLY
    penalty: Json | None = None
    domain: Json | None = None

    @property
    def _loss(self) -> str:
        return self.loss if isinstance(self.loss, str) else str(self.loss["name"])


@dataclass(eq=False, repr=False)
class Halfspace(_Estimator):
    """A linear classifier, learned by the Perceptron, the p-norm algorithm or Winnow."""

    kind: ClassVar[str] = "halfspaces"

    target: str
    features: Sequence[Feature]
    _: KW_ONLY
    margin: float | None = None
    p: float | None = None

    @property
    def _loss(self) -> str:
        return "halfspace"
