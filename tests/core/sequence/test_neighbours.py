import pytest

from rpca_cli.core.sequence.neighbours import chunks_with_halo, neighbourhoods, wanted_frames


@pytest.mark.parametrize("reach", [0, 1, 2])
@pytest.mark.parametrize("length", [1, 2, 3, 20])
def test_a_frame_has_the_same_neighbours_however_the_input_is_split(reach, length):
    frames = [0, 1, None, 3, 4, 5, None, None, 8]

    def at(place):
        return frames[place] if 0 <= place < len(frames) else None

    steps, usable = range(1, reach + 1), [frame for frame in frames if frame is not None]
    expected = [([at(n - step) for step in steps], n, [at(n + step) for step in steps]) for n in usable]
    chunks = list(chunks_with_halo(iter(frames), length, reach))
    assert [each for chunk in chunks for each in neighbourhoods(chunk.items, chunk.wanted, reach)] == expected
    assert [frame for chunk in chunks for frame in wanted_frames(chunk.items, chunk.wanted)] == usable


def test_a_chunk_and_its_halo_begin_at_a_key_frame_unless_that_is_too_far():
    def key_frame(index):
        return min(index // 10, 3)

    chunks = list(chunks_with_halo(range(80), 4, 1, 25, key_frame))
    assert [chunk.items[0] for chunk in chunks] == [0, 10, 20, 30, 55]
    assert [index for chunk in chunks for index in wanted_frames(chunk.items, chunk.wanted)] == list(
        range(80)
    )
