"""The classical bounds that apply to a certificate's terms."""

from skpacbayes import bounds
from skpacbayes.certificate._pac_bayes import pay_for_sampling
from skpacbayes.certificate._statement import Statement
from skpacbayes.certificate._text import confidence, html_panel, round_up
from skpacbayes.certificate.theorems import THEOREMS


class Comparison(dict[str, float]):
    """Bounds by the name of their theorem. Each one is a separate statement."""

    heading: str

    def __repr__(self) -> str:
        width = max(map(len, self))
        rows = (f"  {name:<{width}}  {round_up(self[name])}" for name in self)
        return "\n".join([self.heading, *rows])

    def _repr_html_(self) -> str:
        rows = [(name, round_up(bound)) for name, bound in self.items()]
        return html_panel(self.heading, rows)


def compare(certificate: Statement) -> Comparison:
    """Apply each theorem to the same risk, complexity, rows and payments."""
    if not certificate.valid:
        raise ValueError(f"No bound applies to these terms. {certificate.reason}")
    table = Comparison({"this certificate": certificate.bound})
    for name, unit_bound in _classical_bounds(certificate).items():
        table[name] = certificate.loss.from_unit(min(unit_bound, 1.0))
    table.heading = (
        f"Each line is a separate statement at {confidence(certificate.delta)}; "
        "their minimum is not one."
    )
    return table


def _classical_bounds(certificate: Statement) -> dict[str, float]:
    if certificate.method in ("trivial", "c_bound", "fixed_sequence", "moment_ratio"):
        return {}
    own, n_draws = certificate.unit_terms, dict(certificate.terms).get("n_draws")
    risk, delta = pay_for_sampling(own.risk, certificate.level, n_draws)
    # The tandem risk is that of a pair of voters, each with its own complexity.
    kl = max(certificate.complexity, 0.0) * (2 if certificate.method == "tandem" else 1)
    terms = (risk, kl, certificate.n, delta)
    found = {
        "Maurer": bounds.maurer_bound(*terms),
        "Seeger": bounds.seeger_bound(*terms),
        "Thiemann": bounds.thiemann_bound(*terms, bounds.thiemann_lambda(*terms)),
        "Tolstikhin-Seldin": bounds.tolstikhin_seldin_bound(*terms),
        "McAllester": bounds.mcallester_bound(*terms),
    }
    if certificate.method in ("binomial", "dirichlet", "chernoff"):
        found = {"Occam": bounds.occam_bound(*terms), **found}
    factor = THEOREMS[certificate.method].vote_factor
    suffix = f", times {factor}" if factor > 1 else ""
    return {name + suffix: factor * float(bound) for name, bound in found.items()}
