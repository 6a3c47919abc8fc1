import numpy as np

from rpca_cli.results.catalogue.kind_queries import Remembered
from rpca_cli.results.labels.guesser import Guesser


def test_a_kind_from_sorted_photos_suits_a_person_only_if_its_name_says_so():
    vectors = np.eye(3, dtype=np.float16)
    told = [
        Remembered(kind, "", one.tobytes(), 3)
        for kind, one in zip(("deer", "Walker", "car"), vectors, strict=True)
    ]
    classes = Guesser.learn([], told, "").classes
    assert classes == {"deer": ["animal", "vehicle"], "Walker": ["person"], "car": ["vehicle"]}
