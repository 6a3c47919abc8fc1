from rpca_cli.core.records import FrameResult, Verdict
from rpca_cli.core.sequence.ordered import OrderedStage


def row(number, verdict="empty", **more):
    return FrameResult(f"f{number}", f"f{number}", "", Verdict(verdict), **more)


def test_only_the_first_frame_of_a_new_view_is_marked_and_only_the_first_move_is_told():
    seen, told = [("empty", 0), ("objects", 1), ("obstructed", 0), ("empty", 1), ("empty", 2)], []
    stage = OrderedStage(told.append, tell_moves=True)
    verdicts = [stage.follow(row(at, verdict, view=view)).verdict for at, (verdict, view) in enumerate(seen)]
    assert verdicts == ["empty", "camera-moved", "obstructed", "empty", "camera-moved"]
    assert [warning.partition(":")[0] for warning in told] == ["f1"]
