"""scikit-learn estimators as plain data. A name is looked up among scikit-learn's own classes, never imported."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from inspect import isabstract, signature
from typing import Any

from optnet import InputError, unknown

_USUAL_MODULES = ("linear_model", "ensemble", "preprocessing", "svm")


@cache
def _class(name: str) -> Any:
    """`all_estimators` imports the whole of scikit-learn, and Dask and pytest with it, so it is asked last."""
    from sklearn.base import BaseEstimator
    from sklearn.utils import all_estimators

    for module in _USUAL_MODULES:
        found = vars(import_module(f"sklearn.{module}")).get(name)
        if isinstance(found, type) and issubclass(found, BaseEstimator) and not isabstract(found):
            return found
    classes = dict(all_estimators())
    if name not in classes:
        raise InputError(unknown("scikit-learn estimator", name, classes))
    return classes[name]


def build(spec: Any) -> Any:
    """A new estimator from a name, a mapping of `type` and parameters, a list (a pipeline's steps) or an estimator."""
    from sklearn.base import clone
    from sklearn.pipeline import make_pipeline

    if hasattr(spec, "get_params") and not isinstance(spec, type):
        return clone(spec)
    if isinstance(spec, list | tuple) and spec:
        return make_pipeline(*map(build, spec))
    parameters = dict(spec) if isinstance(spec, Mapping) else {"type": spec}
    # `estimator=SVR estimator.C=10` arrives with the name as its `source`.
    name = parameters.pop("type", None) or parameters.pop("source", None)
    if not isinstance(name, str):
        raise InputError("expected a scikit-learn regressor: its name, a mapping of `type` and parameters, or a list")
    valid = _class(name)._get_param_names()
    for parameter in parameters.keys() - valid:
        raise InputError(f"{name}: {unknown('parameter', parameter, valid)}")
    try:
        return _class(name)(**{parameter: _built(value) for parameter, value in parameters.items()})
    except TypeError as error:
        raise InputError(str(error)) from None


def _built(value: Any) -> Any:
    if isinstance(value, Mapping) and "type" in value:
        return build(value)
    if isinstance(value, list | tuple):
        items = [_built(item) for item in value]
        # YAML has no tuples, which scikit-learn wants for ranges and for named steps.
        is_range = len(items) == 2 and all(isinstance(item, int | float) for item in items)
        return tuple(items) if is_range or any(hasattr(item, "get_params") for item in items[1:2]) else items
    return value


def spelt_out(value: Any) -> Any:
    """The plain data from which `build` makes this estimator again, as far as it is made of scikit-learn's classes."""
    if hasattr(value, "get_params"):
        defaults = signature(type(value)).parameters
        given = value.get_params(deep=False).items()
        changed = {
            name: item for name, item in given if name not in defaults or repr(item) != repr(defaults[name].default)
        }
        return {"type": type(value).__name__, **spelt_out(changed)}
    if isinstance(value, Mapping):
        return {name: spelt_out(item) for name, item in value.items()}
    return [spelt_out(item) for item in value] if isinstance(value, list | tuple) else value
