"""Results in other tools' formats, and as clips and sorted copies. Each is streamed, a camera at a time."""
