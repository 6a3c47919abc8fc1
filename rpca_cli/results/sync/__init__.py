"""The steps that bring a result folder up to date: scan, judge, commit, publish, alert."""
