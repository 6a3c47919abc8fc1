"""`auto` and `deep`: a fixed camera's scene, and what differs from it. docs/auto.md has the stages."""

DEFAULT_HALF_LIFE = 300
"""In frames."""
