"""The scikit-learn face of the book. See :doc:`/book/your-data`."""

import os
from collections.abc import Sequence

from . import migration, storage
from .encoding import Folder
from .faces import PRORanker, PURanker
from .finetuning import FineTuning
from .loss import FeedbackLoss
from .ranker import LabelRanker

__all__ = ["FeedbackLoss", "FineTuning", "LabelRanker", "PRORanker", "PURanker", "load_model"]

migration.answer_to_pickled_names()


def load_model(
    path: str | os.PathLike[str], *, encoder: Folder | Sequence[Folder] | None = None
) -> LabelRanker | PRORanker | PURanker:
    """Read a model that ``save`` wrote. The file holds only numbers and text, so no code runs.

    See :doc:`/book/your-data`.

    Parameters
    ----------
    path
        The file.
    encoder
        The folder where the model's encoder is now; or a list, with one for each pretrained
        encoder. By default it is looked for on first use, under the name and revision that it had.
        Either way, it must not have changed.
    """
    model = storage.load(path, LabelRanker, PRORanker, PURanker)
    if encoder is not None:
        if model._encoding is None:
            raise ValueError(f"{path} was fitted without an encoder. Leave encoder out.")
        model._encoding = model._encoding.moved(encoder)
        model.encoder = model._encoding.named()
    return model
