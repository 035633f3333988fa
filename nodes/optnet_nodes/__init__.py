"""The library's building blocks. Each field is a subpackage, imported when first used."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .delay import *  # noqa: F403
    from .monotone import *  # noqa: F403
    from .queueing import *  # noqa: F403
    from .regression import *  # noqa: F403
    from .routing import *  # noqa: F403
    from .search import *  # noqa: F403
    from .tables import *  # noqa: F403
    from .topologies import *  # noqa: F403
else:
    from optnet.exports import gather

    __getattr__, __dir__, __all__ = gather(__name__)
