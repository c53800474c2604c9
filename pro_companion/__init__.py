"""Multi-label ranking from weak labels."""

from . import metrics
from .datasets.answers import read_feedback
from .datasets.comparisons import read_comparisons
from .datasets.folders import read_photos
from .datasets.loading import load
from .encoders.backbones import Backbone, extract_features
from .estimators import FeedbackLoss, FineTuning, LabelRanker, PRORanker, PURanker, load_model
from .feedback import Feedback
from .pro.annotators import sample_comparisons
from .pro.losses import pro_loss
from .pu.deficits import drop_labels
from .pu.losses import pu_loss
from .widget import ask

__version__ = "0.3.0"

__all__ = [
    "Backbone",
    "Feedback",
    "FeedbackLoss",
    "FineTuning",
    "LabelRanker",
    "PRORanker",
    "PURanker",
    "ask",
    "drop_labels",
    "extract_features",
    "load",
    "load_model",
    "metrics",
    "pro_loss",
    "pu_loss",
    "read_comparisons",
    "read_feedback",
    "read_photos",
    "sample_comparisons",
]
