"""The kernel's side of the widget."""

import base64
import io
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from ..datasets.images import DAMAGE, read_image
from .sitting import Sitting

SIDE = 800  # Pixels: enough to judge a photograph by, and quick to send.


class Questions(anywidget.AnyWidget):
    """Shows the first open question. It moves on only once the answer is on disk."""

    _esm = Path(__file__).with_name("view.js")
    shown = traitlets.Dict().tag(sync=True)

    def __init__(self, sitting: Sitting) -> None:
        super().__init__()
        self._sitting = sitting
        self._show()
        self.on_msg(self._answer)

    def _answer(self, _: object, message: dict[str, Any], __: object) -> None:
        if message["at"] != self.shown["at"]:  # Pressed before this question was on the screen.
            return
        answered = [at for at, is_done in enumerate(self._answered) if is_done]
        try:
            if message["answer"] == "undo" and answered:
                self._sitting.record(answered[-1], "")
            elif message["answer"] != "undo" and message["at"] is not None:
                self._sitting.record(message["at"], message["answer"])
            self._show()
        except (OSError, ValueError) as error:
            self.shown = self.shown | {"problem": f"Not saved: {error}"}

    def _show(self) -> None:
        self._answered = answered = self._sitting.answered()
        at = None if all(answered) else answered.index(False)
        shown: dict[str, Any] = {"at": at, "done": sum(answered), "total": len(answered)}
        question = {} if at is None else self._sitting.questions[at]
        if path := question.get("path"):
            try:
                shown["image"] = _thumbnail(Path(path))
            except DAMAGE as error:
                shown["problem"] = f"The photograph cannot be shown: {error}"
        self.shown = shown | {"question": question}


def _thumbnail(path: Path) -> str:
    image = read_image(path, SIDE)
    image.thumbnail((SIDE, SIDE))
    image.save(jpeg := io.BytesIO(), "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
