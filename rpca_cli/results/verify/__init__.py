"""Whether a card can be wiped: what has become of each of its files, and how many animals may be missed."""

from rpca_cli.results.verify.accounting import AtRisk, Verification, verify
from rpca_cli.results.verify.card import card_of

__all__ = ["AtRisk", "Verification", "card_of", "verify"]
