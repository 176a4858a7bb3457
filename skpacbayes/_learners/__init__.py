"""The numerics of each family of models. No certificate or share of delta is here."""
