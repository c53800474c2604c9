"""What the library says as it works: warnings, and progress bars for someone who is watching."""

import inspect
import math
import os
import re
import sys
import traceback
import warnings
from typing import Any

_LIBRARY = re.compile(r"pro_companion\.(?!experiments)")  # The book's parts are callers.


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn from the line at which the program entered the library."""
    frames = traceback.walk_stack(inspect.currentframe())
    modules = [frame.f_globals.get("__name__", "") for frame, _ in frames]
    depth = max(depth for depth, module in enumerate(modules, 1) if _LIBRARY.match(module))
    warnings.warn(message, category, stacklevel=depth + 1)


PATIENCE = 15  # Seconds. Shorter work shows no bar.


def _watched() -> bool:
    """Whether the bar would go to a terminal or a notebook, and has not been turned off."""
    if os.environ.get("PRO_COMPANION_QUIET"):
        return False
    ipython = sys.modules.get("IPython")
    in_notebook = ipython is not None and ipython.get_ipython() is not None
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


QUIET: dict[str, Any] = {"leave": False, "delay": PATIENCE if _watched() else math.inf}
"""Options for ``tqdm``."""
