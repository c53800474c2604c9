"""Undoing a penalty's shrinkage, from held-out scores."""

from collections.abc import Callable

from torch import Tensor

from .solver import minimum

LABEL_SPREAD = 1 / 3  # How far a label's own stretch and shift may be expected to depart.
MIXING_SPREAD = 0.3  # How much a label may be expected to borrow from the others,
MOST_MIXED = 100  # among so many labels at most.


class Calibration:
    """``stretch(f) + shift``, from some numbers that have a standard normal prior.

    Three serve all labels. With ``by_label``, each label may also depart a little from them, and
    borrow from the other labels' scores. When every number is 0, nothing changes.
    """

    def __init__(self, scores: Tensor, by_label: bool = False) -> None:
        q = scores.shape[1]
        self.f = scores
        self.mean = scores.mean(0)
        self.sizes = [3, 2 * q * by_label, q * q * (by_label and q <= MOST_MIXED)]
        self.numbers = scores.new_zeros(sum(self.sizes))

    def stretch(self, f: Tensor) -> Tensor:
        """The linear part, which applies to weights as it does to scores."""
        common, own, mixing = self.numbers.split(self.sizes)
        q = len(self.mean)
        factor = common[0].exp() + (LABEL_SPREAD * own[:q] if len(own) else 0)
        borrowed = MIXING_SPREAD / q**0.25 * f @ mixing.view(q, q) if len(mixing) else 0
        return f * factor + borrowed

    @property
    def shift(self) -> Tensor:
        """What each label's score gains, so that the stretch is about its mean."""
        common, own, _ = self.numbers.split(self.sizes)
        mean = self.mean * (1 + LABEL_SPREAD * common[1]) + common[2]
        departure = LABEL_SPREAD * own[len(mean) :] if len(own) else 0
        return mean + departure - self.stretch(self.mean)

    def fit(self, loss: Callable[[Tensor], Tensor]) -> float:
        """Find the most probable numbers, and return their loss plus their prior's."""

        def total(numbers: Tensor) -> Tensor:
            self.numbers = numbers
            return loss(self.stretch(self.f) + self.shift) + numbers @ numbers / 2

        return total(minimum(total, self.numbers)).item()
