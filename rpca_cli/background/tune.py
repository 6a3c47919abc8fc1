import json
import os

_GIVEN = json.loads(os.environ.get("TUNE", "{}"))


def T(name, default):  # type: ignore
    return _GIVEN.get(name, default)
