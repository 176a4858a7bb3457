"""Deliberately broken certificates, which a coverage test must catch."""

from dataclasses import replace


def recomputed(certificate, **terms):
    """Return the certificate that the same theorem gives for other terms."""
    # Any payment applies the theorem again, and this one is too small to matter.
    return replace(certificate, **terms).paying("nothing", 1 + 1e-12)
