"""What the scikit-learn estimators share: a network as a parameter, and running it on `X` and `y`."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import validate_data

import optnet
from optnet.inputs import chosen_port
from optnet.yaml_networks import Source, build_node
from optnet_nodes.regression import RegressionResult
from optnet_nodes.tables import Table, read_table

_OWN_PARAMETERS = ("network", "request", "random_state", "n_jobs")


class NetworkEstimator(BaseEstimator):  # type: ignore[misc]
    """The base of `NetworkRegressor` and `NetworkSelector`."""

    result_: RegressionResult

    def __init__(
        self,
        network: Source = "feature-selection",
        *,
        request: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.network = network
        self.request = request
        self.random_state = random_state
        self.n_jobs = n_jobs

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters; if `deep`, also every node and setting, with and without the prefix `network__`."""
        parameters: dict[str, Any] = super().get_params(deep=False)
        if not deep:
            return parameters
        inner: dict[str, Any] = {}
        # By scikit-learn's rule, a bad parameter is refused in `fit` and not before.
        with suppress(optnet.InputError):
            inner = dict(_members(build_node(self.network)))
        fields = self.request.items() if isinstance(self.request, Mapping) else ()
        nested = {f"network__{name}": value for name, value in inner.items()}
        return inner | nested | {f"request__{name}": value for name, value in fields} | parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, request fields (`request__include`), nodes (`selector`), settings (`selector__elites`)."""
        super().set_params(**{name: parameters.pop(name) for name in _OWN_PARAMETERS if name in parameters})
        if fields := [name for name in parameters if name.startswith("request__")]:
            changed = {name.removeprefix("request__"): parameters.pop(name) for name in fields}
            self.request = {**(self.request or {}), **changed}
        if parameters:
            changes = {name.removeprefix("network__").replace("__", "."): value for name, value in parameters.items()}
            self.network = build_node(self.network).replace(changes)
        return self

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:  # noqa: N803
        """Run the network on all the rows. Rows of one group stay on one side of every split that it makes."""
        network = build_node(self.network)
        if not issubclass(network.served_ports()[chosen_port(network, None)].reply, RegressionResult):
            raise optnet.InputError("the network must fit a regression, as feature-selection and OLS do")
        if reserved := {"data", "target"} & {*(self.request or {})}:
            raise optnet.InputError(f"request must not hold {reserved.pop()!r}, which comes from X and y")
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        inputs = read_table(self._source(X, reset=True))
        y = check_array(y, ensure_2d=False, ensure_min_samples=2, dtype=np.float64, input_name="y", estimator=self)
        check_consistent_length(inputs.values, y, groups)
        data, targets = _with_targets(inputs, y)
        request = {"data": data, "target": targets, "test_fraction": 0, **(self.request or {})}
        if groups is not None:
            request["group"] = np.unique(groups, return_inverse=True)[1].reshape(-1)
        result = optnet.run(network, seed=self._seed(), jobs=effective_n_jobs(self.n_jobs), **request)
        if result.partial:
            raise KeyboardInterrupt
        for warning in result.warnings:
            warnings.warn(warning, stacklevel=2)
        self.result_, self.columns_, self._target_shape = result, inputs.names, y.shape[1:]
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

    def _source(self, inputs: Any, reset: bool) -> dict[str, Any]:
        """`X` checked against the fit, for `read_table`. A frame stays whole, as it may hold text and dates."""
        is_frame = hasattr(inputs, "columns")
        inputs = validate_data(
            self, inputs, reset=reset, skip_check_array=is_frame, dtype=np.float64, ensure_all_finite="allow-nan"
        )
        if not reset:
            return {"source": inputs, "names": self.columns_}
        numbered = (f"x{position}" for position in range(self.n_features_in_))
        return {"source": inputs, "names": tuple(getattr(self, "feature_names_in_", numbered))}

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))


def _members(node: optnet.Node | optnet.Message) -> Iterator[tuple[str, Any]]:
    """The nodes and settings at every depth, named in scikit-learn's way."""
    members = node.nodes if isinstance(node, optnet.Network) else node.field_values()
    for name, member in members.items():
        yield name, member
        if isinstance(member, optnet.Node | optnet.Message):
            yield from ((f"{name}__{inner}", value) for inner, value in _members(member))


def _with_targets(inputs: Table, y: optnet.FloatArray) -> tuple[Table, tuple[str, ...]]:
    """One table of both, and the targets' names, which no input's name begins with."""
    stem = "target"
    while any(name.strip().casefold().startswith(stem) for name in inputs.names):
        stem += "'"
    targets = (stem,) if y.ndim == 1 else tuple(f"{stem} {number}" for number in range(y.shape[1]))
    return inputs.replace(names=inputs.names + targets, values=np.column_stack((inputs.values, y))), targets
