"""The constants of the default's fit. See :doc:`/book/fitting`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """Each constant, with its reason. They were set on validation parts of training sets."""

    # Where the hyperparameters' own priors are centred. The answers move every one of them.
    score_variance: float = 1.5
    """Features say a little more about a label than the probit's unit noise does."""
    intercept_variance: float = 0.3
    """Among labels that are on average rare, one is seldom ten times as frequent as another."""
    spectral_power: float = 0.5
    """A weight's variance grows as this power of the features' along its direction. 0 is ridge."""
    labels_an_item: float = 2.0
    """Items have a few labels each, however many there are to choose from."""
    base_weight: float = 0.7
    """Base scores of unit spread are trusted a little less than features."""
    first_weight: float = 0.3
    """Least squares has seen the same features as the weights, so it starts as half of that."""
    exposure_weight: float = 1.0
    """People compare the labels that they find likely. This is in probits for a factor of e."""
    hyper_spread: float = 0.5
    """The standard deviation of those priors. A few answers move little, and hundreds overrule."""
    firm_spread: float = 0.25
    """The same, for the exponents and the final stretch, where a small step changes much."""
    stated_doubt: float = 0.1
    """The share of the intercepts' variance that is left when their frequencies are stated."""

    # People.
    error_rate: float = 0.003
    """How often someone errs until shown otherwise. At 1% a rare label's yeses pass for errors."""
    rate_spread: float = 1.2
    """The spread in log-odds of the team's rates, of a person's, and of theirs for one label."""
    rate_correlation: float = 0.85
    """Between a person's kinds of error. One who says yes at random also says no at random."""

    # Propensities.
    most_propensity: float = 0.75
    """Whoever passes tags has said that they are incomplete, though the obvious ones never are."""
    least_propensity: float = 0.04
    """Added to each label's floor, or a label that is hard to recognise would be blown up."""
    witnesses: int = 10
    """Labels share the errors of their curves, so together they count as this many at most."""
    guess_spread: float = 0.2
    """How far a label's log-odds of c lie from what the other labels and its floor suggest."""
    count_spread: float = 0.3
    """Of the log of the labels an item, when the tags cannot choose between propensities."""
    guess_error: float = 0.6
    """How far checks should expect those log-odds to be wrong, in common and for each label."""

    # What a fit may cost.
    sweeps: int = 16
    """Twice as many gain about 0.001 of ranking loss."""
    most_sweeps: int = 64
    """Wrong checks first pass for weak features. Their rate needs about this many to come out,"""
    settled: float = 1e-4
    """so the sweeps go on while it rises by this much in each."""
    step: float = 0.7
    """The share of its update that a site takes. All move at once, so whole steps overshoot."""
    least_determined: float = 0.5
    """A floor in the hyperparameters' information, which keeps them from outrunning the sites."""
    gradient_steps: int = 3
    """Of conjugate gradients in a sweep. Each sweep goes on from the last."""
    rounds: int = 2
    """Of belief propagation in a sweep. A third changes no ranking."""
    calibration_steps: int = 2
    """Of Newton's method, on two numbers."""
    directions: int = 96
    """Principal directions that are treated one by one. Three times as many gain nothing."""
    kernel_numbers: int = 2**22
    """A kernel is tried unasked on dense features with up to this many rows times (d + q)."""

    def usual_frequency(self, q: int) -> float:
        """Of one of q labels: ``labels_an_item / q``, but always below a half."""
        return self.labels_an_item / (q + 2 * self.labels_an_item)
