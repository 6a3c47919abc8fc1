"""From frames to what a survey reports: deployments, true times, effort, independent records and rates."""
