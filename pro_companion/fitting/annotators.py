"""How often each person errs, and how that is learned. See :doc:`/book/one-model`."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..answers.factors import NoiseRates
from ..answers.graph import Graph
from ..answers.likelihood import Beliefs, Likelihood
from ..feedback import Feedback, Kind
from .settings import Settings

PERSONAL = ("sensitivity", "specificity", "flip_rate", "tie_rate")
CARE = torch.tensor([1.0, 1, -1, 0])  # The way that each of those moves in a more careful person.
UNNAMED = "(unnamed)"


def split_by_label(feedback: Feedback) -> tuple[Feedback, np.ndarray, np.ndarray]:
    """Make a person's checks of each label those of a separate annotator.

    Returns the new feedback, and each new annotator's person and label. The label is q for the
    one who has a person's tags and comparisons.
    """
    q = feedback.n_labels
    person = feedback.annotator % (len(feedback.annotator_names) + 1)
    label = np.where(np.isin(feedback.kind, [Kind.YES, Kind.NO]), feedback.label, q)
    annotator, keys = pd.factorize(person * (q + 1) + label)
    split = replace(feedback, annotator=annotator, annotator_names=list(map(str, keys)))
    return split, keys // (q + 1), keys % (q + 1)


def yeses_as_tags(feedback: Feedback) -> Feedback:
    """If nobody ever said no, the yeses are positive and unlabeled data: that is, tags."""
    return feedback.as_tags((feedback.kind == Kind.YES) & (feedback.kind != Kind.NO).all())


def usual_rates(feedback: Feedback, propensity: Tensor, settings: Settings) -> NoiseRates:
    """People who seldom err, and call alike labels "about the same" as often as they did any."""
    same = (feedback.kind == Kind.SAME).sum() / max(1, (feedback.kind >= Kind.BEATS).sum())
    error = torch.full((len(feedback.annotator_names) + 1,), settings.error_rate).double()
    is_offered = torch.from_numpy(np.isin(range(feedback.n_labels), feedback.offered))
    return NoiseRates(
        propensity=propensity.double() * is_offered,
        false_tag_rate=settings.error_rate * torch.from_numpy(feedback.tag_rates()),
        sensitivity=1 - error,
        specificity=1 - error,
        flip_rate=error,
        tie_rate=(1 - error) * same,
    )


class NoiseModel:
    """Noise rates, as departures in log-odds from the usual ones.

    A team departs from the usual, each person from the team, and a person's checks of one label
    from that person. Each departure has a normal prior, so one that few answers show stays near 0.
    """

    def __init__(self, feedback: Feedback, propensity: Tensor, settings: Settings, like: Tensor):
        self.original = feedback
        self.feedback, self.person, self.label = split_by_label(feedback)
        self.usual = usual_rates(feedback, propensity, settings).to(like)
        self.settings = settings
        self.parent = torch.from_numpy(self.person).to(like.device)
        self.is_checker = like.new_tensor(self.label < feedback.n_labels)
        # Errors on one label can be told from that label's frequency only by a second checker.
        shared = (np.bincount(self.label)[self.label] > 1) & (self.label < feedback.n_labels)
        self.label_variance = like.new_tensor(shared) * settings.rate_spread**2
        shared_part = settings.rate_correlation * torch.outer(CARE, CARE)
        correlation = shared_part.fill_diagonal_(1)
        self.stiffness = (settings.rate_spread**2 * correlation).inverse().to(like)
        self.by_person = like.new_zeros(len(PERSONAL), len(self.usual.flip_rate))
        self.by_label = like.new_zeros(len(PERSONAL), len(self.person))
        self.false_tags = like.new_zeros(())
        # For each departure: the sum of the answers' slopes, and the sum of their squares.
        self.slopes = like.new_zeros(2, *self.by_label.shape)
        self.tag_slopes = like.new_zeros(2)

    def _rates(self, departures: Tensor) -> NoiseRates:
        usual = torch.stack([getattr(self.usual, name)[:1] for name in PERSONAL])
        rates = (usual.logit() + departures).sigmoid().clamp(1e-6, 1 - 1e-6)
        false_tag_rate = (self.usual.false_tag_rate.logit() + self.false_tags).sigmoid()
        return NoiseRates(self.usual.propensity, false_tag_rate, *rates)

    def rates(self) -> NoiseRates:
        """The rates of the annotators of ``self.feedback``."""
        return self._rates(self.by_label)

    def error_on_checks(self) -> Tensor:
        """The mean chance of a wrong check, over the people and their labels; or 0 with none."""
        rates = self.rates()
        errors = 1 - (rates.sensitivity + rates.specificity) / 2
        return errors @ self.is_checker / self.is_checker.sum().clamp(min=1)

    def likelihood(self, graph: Graph) -> Likelihood:
        """Of some rows of ``self.feedback``, at the present rates."""
        return Likelihood(graph, self.rates(), self.settings.rounds)

    def observe(self, likelihood: Likelihood, beliefs: Beliefs, weight: Tensor) -> None:
        """Add some answers' slopes in the log-odds of their rates.

        Each is P(the rate applied) * (1 if its event happened, else 0, minus the rate), times
        the ``weight`` of its node.
        """
        graph = likelihood.graph
        rates = self.rates()

        def add(rate: int, slope: Tensor) -> None:
            self.slopes[0, rate].index_add_(0, annotator, counted * slope)
            self.slopes[1, rate].index_add_(0, annotator, counted * slope.square())

        relevant = beliefs.nodes.sigmoid()
        annotator = graph.check_said // 2
        counted = weight[graph.check_node]
        yes = graph.check_said % 2
        checked = relevant[graph.check_node]
        add(0, checked * (yes - rates.sensitivity[annotator]))
        add(1, (1 - checked) * (1 - yes - rates.specificity[annotator]))

        annotator = graph.comparison_said // 3
        counted = weight[graph.ends[0, graph.comparison_edge]]
        outcome = graph.comparison_said % 3
        only_j, only_k = likelihood.one_relevant(beliefs)[:, graph.comparison_edge]
        flipped = only_k * (outcome == 0) + only_j * (outcome == 1)
        decided = (only_j + only_k) * (outcome < 2)
        add(2, flipped - decided * rates.flip_rate[annotator])
        add(3, (1 - only_j - only_k) * (outcome // 2 - rates.tie_rate[annotator]))

        # Tags alone cannot tell a false tag from a true one, so only what other answers add counts.
        if_tagged = (likelihood.tag[1] / likelihood.tag[0]).log()[graph.label]
        false = ((beliefs.scores + if_tagged).sigmoid() - relevant) * (graph.tagged == 1)
        self.tag_slopes += torch.stack([weight @ false, weight @ false.square()])

    def update(self) -> None:
        """A step of Newton's method on all the departures, by passing messages up and down."""
        precision, shift = _parabola(self.slopes, self.by_label)
        label_share = 1 / (1 + self.label_variance * precision)
        sums = self.by_person.new_zeros(2, *self.by_person.shape)
        sums.index_add_(2, self.parent, label_share * torch.stack([precision, shift]))

        # With the prior's precision K, a person's departure has the mean V (K t + h), given
        # the team's t.
        K = self.stiffness
        V = torch.linalg.inv_ex(K + sums[0].T.diag_embed()).inverse
        h = sums[1].T[:, :, None]
        by_team = torch.linalg.inv_ex(K + (K - K @ V @ K).sum(0)).inverse @ (K @ V @ h).sum(0)
        self.by_person = (V @ (K @ by_team + h))[:, :, 0].T
        self.by_label = label_share * (self.by_person[:, self.parent] + self.label_variance * shift)

        precision, shift = _parabola(self.tag_slopes, self.false_tags)
        self.false_tags = shift / (precision + 1 / (2 * self.settings.rate_spread**2))
        self.slopes.zero_()
        self.tag_slopes.zero_()

    def learned(self, is_graded: bool) -> "Annotators":
        """What a model keeps."""
        feedback = self.original
        like = torch.empty(0, dtype=torch.float64)
        rates = self.rates().to(like)
        by_label = np.stack([self.person, self.label, rates.sensitivity, rates.specificity], 1)

        def count(*kinds: Kind) -> list[int]:
            people = self.person[self.feedback.annotator[np.isin(feedback.kind, kinds)]]
            return np.bincount(people, minlength=self.by_person.shape[1]).tolist()

        # A person's own rates are the mean of those behind their checks.
        checkers = self.feedback.annotator[np.isin(feedback.kind, [Kind.YES, Kind.NO])]
        checks = self.by_label.new_tensor(np.bincount(checkers, minlength=len(self.person)))
        totals = self.by_person.index_add(1, self.parent, checks * self.by_label)
        mean = totals / (1 + totals.new_tensor(count(Kind.YES, Kind.NO)))
        return Annotators(
            self._rates(mean).to(like),
            by_label[self.label < feedback.n_labels],
            list(feedback.annotator_names),
            count(Kind.YES, Kind.NO),
            count(Kind.BEATS, Kind.SAME),
            feedback.tagging,
            is_graded,
        )


def _parabola(slopes: Tensor, here: Tensor) -> tuple[Tensor, Tensor]:
    """The precision and the shift of a normal likelihood that has that slope here.

    Squared slopes estimate the information. It is raised where a step would be longer than 1.
    """
    precision = slopes[1].maximum(slopes[0].abs())
    return precision, slopes[0] + precision * here


@dataclass(frozen=True, eq=False)
class Annotators:
    """What a model learned of the people who answered. The last of them is the unnamed."""

    rates: NoiseRates
    by_label: np.ndarray
    """Rows of a person, a label that they checked, and their sensitivity and specificity on it."""
    names: list[str]
    checks: list[int]
    comparisons: list[int]
    tagging: bool
    """Whether there were tags, from which the propensities were learned."""
    is_graded: bool = False
    """Whether their comparisons followed Bradley-Terry."""

    def rates_for(self, feedback: Feedback, frequency: np.ndarray) -> tuple[Feedback, NoiseRates]:
        """That feedback, split by label, and its annotators' rates. A newcomer is like the unnamed.

        Propensities that were not learned follow from each label's ``frequency``.
        """
        if self.tagging and not feedback.tagging:
            feedback = yeses_as_tags(feedback)
        split, person, label = split_by_label(feedback)
        usual = usual_rates(split, from_frequency(feedback, frequency), Settings())
        person = np.append(pd.Index(self.names).get_indexer(feedback.annotator_names), -1)[person]
        known = {name: getattr(self.rates, name)[person] for name in PERSONAL}
        checked = pd.MultiIndex.from_arrays(self.by_label[:, :2].T.astype(int))
        found = checked.get_indexer(pd.MultiIndex.from_arrays([person % len(self.checks), label]))
        own = torch.from_numpy(self.by_label[found[found >= 0]])
        known["sensitivity"][found >= 0] = own[:, 2]
        known["specificity"][found >= 0] = own[:, 3]
        if (self.rates.tie_rate < 1e-4).all():  # Nobody said "about the same" before.
            known["tie_rate"] = usual.tie_rate[:-1]
        return split, (self.rates if self.tagging else usual)._replace(**known)

    def table(self) -> pd.DataFrame:
        """A row for each annotator. A rate is blank if they gave no answer of its kind."""
        checks = np.array(self.checks)
        comparisons = np.array(self.comparisons)
        rates = pd.DataFrame({name: getattr(self.rates, name).numpy() for name in PERSONAL})
        on_checks = rates["sensitivity"] + rates["specificity"] - 1
        on_comparisons = 1 - 2 * rates["flip_rate"]
        answers = checks + comparisons
        rates.loc[checks == 0, ["sensitivity", "specificity"]] = np.nan
        rates.loc[comparisons == 0, ["flip_rate", "tie_rate"]] = np.nan
        rates.insert(0, "answers", answers)
        reliability = (checks * on_checks + comparisons * on_comparisons) / answers
        rates.insert(0, "reliability", reliability)
        rates.index = pd.Index([*self.names, UNNAMED], name="annotator")
        return rates[answers > 0]


def from_frequency(feedback: Feedback, frequency: np.ndarray) -> Tensor:
    """The propensities, if each label is relevant that often. Half a tag keeps them above 0."""
    rates = np.maximum(feedback.tag_rates(), 0.5 / max(1, len(feedback)))
    return torch.from_numpy(rates / np.maximum(frequency, rates))
