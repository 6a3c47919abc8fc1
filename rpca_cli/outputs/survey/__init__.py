"""From frames to what a survey reports: deployments, true times, effort, independent records and rates."""

from rpca_cli.outputs.survey.cameras import clock_of
from rpca_cli.outputs.survey.counting import DEFAULT_INDEPENDENCE, Census, Rate, census
from rpca_cli.outputs.survey.deployments import Clock, Deployment
from rpca_cli.outputs.survey.effort import Station

__all__ = ["DEFAULT_INDEPENDENCE", "Census", "Clock", "Deployment", "Rate", "Station", "census", "clock_of"]
