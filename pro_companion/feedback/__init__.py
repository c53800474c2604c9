"""What people said about items and labels, and where that meets ``X``."""

from .kinds import NOBODY, Kind
from .table import Feedback

__all__ = ["NOBODY", "Feedback", "Kind"]
