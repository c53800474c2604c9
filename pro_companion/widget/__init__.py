"""Answering questions in a notebook. See :doc:`/book/project`."""

import getpass
import os
from typing import Any

from ..datasets.text import Source
from .sitting import Sitting


def ask(questions: Source, path: str | os.PathLike[str], annotator: str | None = None) -> Any:
    """A widget that puts a sheet's questions to you, one at a time. It needs the extra ``ask``.

    Answer with its buttons; or click on it, and use the keys Y, N, S (not sure) and U (undo). Each
    answer is saved at once, and questions that you have answered before are passed over.

    Parameters
    ----------
    questions
        A sheet from ``next_questions``, ``suggest_tags`` or ``audit_questions``, or its file.
    path
        A CSV file for :func:`read_feedback`, which any number of rounds and people may share. An
        audit needs a file of its own.
    annotator
        Who answers: by default, the name of your account.
    """
    try:
        from .view import Questions
    except ImportError as error:
        raise ImportError(f'{error}. Install it with: pip install "pro-companion[ask]"') from error
    return Questions(Sitting(questions, path, annotator or getpass.getuser()))
