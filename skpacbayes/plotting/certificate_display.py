"""The terms of a certificate, as a waterfall."""

from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from skpacbayes._audit.workflows import certificate_of
from skpacbayes.certificate import Certificate, _text
from skpacbayes.plotting._display import Display


class CertificateDisplay(Display):
    """The terms that add up to a bound, beside the loss of a constant prediction.

    Parameters
    ----------
    certificate : Certificate
        The certificate to draw. A withheld or trivial one shows only its reason.
    """

    def __init__(self, certificate: Certificate) -> None:
        self.certificate = certificate

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, label: Any = None, ax: Axes | None = None
    ) -> "CertificateDisplay":
        """Draw the audited certificate of a fitted model.

        Parameters
        ----------
        estimator : estimator
            A fitted estimator, pipeline or search.
        label : object, default=None
            Draw the certificate of this class instead.
        ax : matplotlib Axes, default=None
            Where to draw. None opens a new figure.

        Returns
        -------
        CertificateDisplay
            The drawn display.
        """
        return cls(certificate_of(estimator, label=label)).plot(ax)

    def _draw(self, ax: Axes) -> None:
        certificate, title = self.certificate, _text.statement(self.certificate)
        # Labels and step names are the user's text, never mathematics.
        ax.set_title(fill(title, 56), fontsize=10, parse_math=False)
        if certificate.trivial:
            reason = fill(certificate.reason or _text.why_trivial(certificate), 56)
            ax.text(0.5, 0.5, reason, ha="center", va="center", parse_math=False)
            ax.set_axis_off()
            return
        terms, loss = _text.scaled_terms(certificate), certificate.loss
        sizes = np.array(list(terms.values()))
        bars = ax.barh(list(terms), sizes, left=np.cumsum(sizes) - sizes, color="C0")
        ax.bar_label(bars, [_text.figure(size) for size in sizes], padding=3)
        bound = _text.on_own_scale(loss, certificate.bound)
        total = ax.barh("bound", bound, color="C2")
        ax.bar_label(total, [_text.limit(certificate)], padding=3)
        if certificate.baseline is not None:
            name = "constant prediction"
            ax.axvline(certificate.baseline, color="grey", ls="--", label=name)
            ax.legend(loc="upper right")
        ax.set_xlim(0, 1.35 * max(np.cumsum(sizes).max(), certificate.baseline or 0))
        ax.set_xlabel(fill(" ".join(loss.in_words()).strip(), 64), parse_math=False)
        ax.yaxis.set_inverted(True)
