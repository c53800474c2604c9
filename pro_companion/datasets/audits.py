"""A filled-in audit: yes/no answers, each with the chance that its question was drawn."""

from contextlib import suppress

import numpy as np

from .._support.names import show
from ..feedback import Feedback, Kind
from .answers import open_table
from .layout import Layout
from .ledger import Ledger
from .text import Source


def read_audit(source: Source, label_names: list[str]) -> tuple[Feedback, np.ndarray, int]:
    """The answers, their chances, and the number of questions, answered or not."""
    table = open_table(source, None, {})
    if not table.find("chance"):
        raise ValueError(
            f"{table.path} has no column 'chance'. An audit needs the table of audit_questions: "
            "those of next_questions are chosen for being hard, and cannot judge a model."
        )
    j = table.find("chance")[0]
    chances = {cells[j]: _chance(cells[j], table.where(line, j)) for line, cells in table.rows()}

    # An answer keeps its annotator's name, so read as one the chance stays with its answer.
    ledger = Ledger(None, label_names)
    ledger.add(layout := Layout(table, {"annotator": [table.header[j]]}, (), None, label_names))
    answers = ledger.feedback()
    if not len(answers.kind) or not np.isin(answers.kind, [Kind.YES, Kind.NO]).all():
        raise ValueError(f"{table.path}: fill in a column 'answer', with yes or no.")
    questions = [
        (cells[layout.key or layout.item], cells[layout.label or 0]) for _, cells in table.rows()
    ]
    if len(set(questions)) < len(questions):
        raise ValueError(
            f"{table.path} asks a question twice. Give one sheet, and one answer each."
        )
    labels = [label for _, label in questions]
    is_grouped = sum(map(str.__ne__, labels, labels[1:])) < len(set(labels)) < len(labels) / 2
    if is_grouped and len(set(answers.label)) < len(set(labels)):
        raise ValueError(
            f"{table.path} is sorted by label, so a part is no fair sample. Finish it."
        )
    chance = np.array([chances[name] for name in answers.annotator_names])
    return answers, chance[answers.annotator], len(questions)


def _chance(cell: str, where: str) -> float:
    with suppress(ValueError):
        chance = float(cell.replace(",", "."))  # No chance has a mark for thousands.
        if 0 < chance <= 1:
            return chance
    raise ValueError(
        f"{where}: {show([cell])} is not a number above 0 and at most 1. Restore the chances that "
        "audit_questions gave, with all their digits."
    )
