"""The kinds of answer, and the columns that hold one."""

from enum import IntEnum

COLUMNS = ("item", "kind", "label", "other", "annotator", "origin")
NOBODY = -1  # In `annotator`, an answer that names no one; in `other`, one about a single label.


class Kind(IntEnum):
    """What an answer says of its label."""

    TAG = 0
    YES = 1
    NO = 2
    BEATS = 3
    SAME = 4
