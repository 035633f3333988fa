"""The library's networks, their orchestrators and the scikit-learn estimators."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .analysis import *  # noqa: F403
    from .estimators import *  # noqa: F403
    from .monotonic import *  # noqa: F403
    from .planning import *  # noqa: F403
    from .qos import *  # noqa: F403
    from .selection import *  # noqa: F403
    from .tour import *  # noqa: F403
else:
    from optnet.exports import gather

    __getattr__, __dir__, __all__ = gather(__name__)
