"""What `auto` knows about images. docs/auto.md walks through the stages."""

from rpca_cli.background.judging import judge
from rpca_cli.background.restoring import restore
from rpca_cli.background.scene import Scene
from rpca_cli.background.survey import learn_scene, learning_bytes
from rpca_cli.background.updating import DEFAULT_HALF_LIFE, advance

__all__ = ["DEFAULT_HALF_LIFE", "Scene", "advance", "judge", "learn_scene", "learning_bytes", "restore"]
