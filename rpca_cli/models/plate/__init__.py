"""One sharp picture of the empty scene, pieced together from the frames themselves.

`sampling` chooses frames, aligns them and evens out their light. `choosing` says which of them shows the
scene in each small cell, and `piecing` copies those parts at full size. No model of the scene is needed.
"""

from rpca_cli.models.plate.piecing import Plate, make_plate

__all__ = ["Plate", "make_plate"]
